"""The report and the MLflow UI in a real browser. VERODE_SCREENSHOTS names a directory for screenshots."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.report import results
from tests.servers import start_mlflow_server
from verode.results import write_result
from verode.tracking import store, tracked_run

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the path")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # No name resolves, so that the browser's own services stay off the network too.
        arguments = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)


@pytest.fixture
def page(browser, request):
    # The page's own policy would block a request before this test could see it.
    context = browser.new_context(viewport={"width": 1900, "height": 900}, bypass_csp=True)
    page = context.new_page()
    page.set_default_timeout(30000)
    yield page
    if directory := os.environ.get("VERODE_SCREENSHOTS"):
        page.screenshot(path=Path(directory) / f"{request.node.name}.png", full_page=True)
    context.close()


@pytest.mark.parametrize("get_result", [results.discover_van_der_pol, results.verify_with_markup_names])
def test_the_report_renders_without_any_request(page, tmp_path, get_result):
    report_url = (write_result(get_result(), tmp_path) / "report.html").as_uri()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report_url)
    assert [url for url in requests if not url.startswith("data:")] == [report_url]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    numerator, denominator = (
        part.bounding_box() for part in page.locator("mfrac").first.locator("> mrow").all()
    )
    assert numerator["y"] + numerator["height"] <= denominator["y"]
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.fixture
def ui_url(tmp_path, monkeypatch):
    """The URL of what `make ui` serves, on a new store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with start_mlflow_server(tmp_path) as url:
        yield url


def test_two_runs_are_compared_in_the_mlflow_ui(page, ui_url):
    discoveries = {"true terms": results.discover_van_der_pol(), "linear": results.verify_linear_model()}
    for name, found in discoveries.items():
        with tracked_run(name) as tracker:
            tracker.log_discovery(found)
    experiment = store.find_experiment(store.open_store(tracker.uri), "verode")
    page.goto(f"{ui_url}/#/experiments/{experiment}/runs")
    page.get_by_role("button", name="Views").click()
    page.get_by_role("menu").get_by_text("Equations").click()
    equations = [str(found.best).replace("\n", "; ") for found in discoveries.values()]
    for text in equations:
        page.get_by_role("gridcell", name=text).wait_for()
    page.get_by_role("columnheader").get_by_role("checkbox").first.click()
    page.get_by_role("button", name="Compare").click()
    for text in equations:
        page.get_by_role("cell", name=text).first.wait_for()
