import io
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from PIL import Image

import verode
from tests.report import results
from verode.data.from_arrays import build_trajectories
from verode.equations import parse_system
from verode.report import advice, excerpts
from verode.report.figures import render_figures
from verode.report.notebook import render_summary
from verode.report.page import render_report
from verode.verifiers.base import Check


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.urls, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_verified_result_shows_its_equations_and_evidence():
    found = results.discover_van_der_pol()
    page = ParsedPage(render_report(found))
    assert found.model is not None
    assert found.verdict in page.text
    assert all(explanation in page.text for explanation in found.verifiers["explanation"])
    assert all(f"{value:.6g}" in page.text for value in found.model.constants["value"])
    assert all(fate in page.text for fate in found.candidates["fate"])
    assert found.model.python() in page.text
    assert "math" in page.tags
    assert "What to try" not in page.text
    assert all(url.startswith("data:") for url in page.urls)


def test_a_rejected_rival_shows_the_limits_that_it_exceeded():
    found = results.discover_van_der_pol()
    failed = [check for candidate in found.pool for check in candidate.checks if check.failed]
    shown = ParsedPage(render_report(found)).text.partition("In order of rank")[2]
    assert failed and shown.count("fails ") == len(failed)
    assert f"fails {failed[0].name}: {failed[0].value:.3g}, limit {failed[0].limit:.3g}" in shown


def test_an_unverified_result_says_what_failed_and_what_to_try():
    found = results.verify_linear_model()
    page = ParsedPage(render_report(found))
    failures = page.text.partition("What failed")[2].partition("What to try")[0]
    assert "Not verified" in page.text
    for check in found.verifiers.itertuples():
        assert (f"{check.verifier}: " in failures) == (check.decision == "failed")
    assert "The given terms may be wrong" in page.text


def test_rivals_are_shown_with_the_initial_state_that_distinguishes_them():
    found = results.verify_ambiguous_rotation()
    page = ParsedPage(render_report(found))
    assert "Verified but not identified" in page.text
    assert f"x = {found.telling_start['x']:.4g}" in page.text
    assert "rivals.png" in render_figures(found)


@pytest.mark.filterwarnings("error:Glyph")
def test_column_names_stay_text():
    page, ordinary = (
        ParsedPage(render_report(results.verify_with_markup_names())),
        ParsedPage(render_report(results.discover_van_der_pol())),
    )
    assert all(name in page.text for name in results.MARKUP_NAMES)
    assert page.tags.count("img") == ordinary.tags.count("img")


class FailingVerifier:
    name = '<img src="a.png"> {{ 7*7 }}'
    explanation = '<b>Energy</b> grows" onmouseover="alert(1)'

    def verify(self, candidate, data):
        return Check.at_most(self.name, 2.0, 1.0, self.explanation)


@pytest.mark.parametrize("render", [render_report, render_summary])
def test_a_user_s_check_gets_advice_and_is_shown_as_text(render):
    data, verifier = results.simulate_oscillator(), FailingVerifier()
    found = verode.verify(results.TRUE_EQUATIONS, data, results.T, names=["x", "v"], verifier=verifier)
    html = render(found)
    page = ParsedPage(html)
    assert f"Check your own verifier “{verifier.name}”" in page.text
    assert verifier.explanation in page.text
    assert "a.png" not in page.urls
    assert "<b>Energy" not in html
    assert 'onmouseover="' not in html


@pytest.mark.parametrize("get_result", [results.verify_linear_model, lambda: results.discover_wave_field(40)])
def test_the_advice_recognises_each_built_in_check(get_result):
    found = get_result()
    names = set(found.verifiers["verifier"])
    assert names <= advice.BUILT_IN_CHECKS


def test_a_notebook_shows_a_fragment_whose_styles_stay_inside_it():
    html = results.discover_van_der_pol()._repr_html_()
    assert html == render_summary(results.discover_van_der_pol())
    assert {"math", "table", "img"} <= set(ParsedPage(html).tags)
    rules = html.partition("<style>")[2].partition("</style>")[0].strip().splitlines()
    assert all(rule.startswith(".verode") for rule in rules)


def test_figures_ignore_and_keep_the_user_s_matplotlib_settings():
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        redrawn = render_figures(results.verify_linear_model.__wrapped__())
        assert matplotlib.rcParams["font.size"] == 30
    assert redrawn == render_figures(results.verify_linear_model())


def test_a_long_record_is_drawn_in_part():
    t = np.linspace(0, 5000, 500_000)
    data = build_trajectories(np.c_[np.sin(t), np.cos(t)], t, names=["x", "v"])
    [run], system = data.runs, parse_system("x' = v\nv' = -x", data.symbols)
    excerpt = excerpts.extract_excerpt(
        system, run, [run[:5000], run[5000:100_000], run[100_000:]], max_crossings=40
    )
    assert excerpt.run.t[-1] == pytest.approx(41 * np.pi, abs=1)
    assert len(excerpt.segments) == 2
    assert len(excerpt.run) <= excerpts.MAX_POINTS + 2
    np.testing.assert_allclose(excerpt.full_rollout.x[:, 0], np.sin(excerpt.full_rollout.t), atol=1e-3)


@pytest.mark.parametrize("grid", [(40,), (40, 16)])
def test_a_field_is_animated_beside_its_forecast(grid):
    found = results.discover_wave_field(*grid)
    assert "data:image/gif" in render_report(found)
    with Image.open(io.BytesIO(render_figures(found)["field.gif"])) as animation:
        assert animation.n_frames == 40
        pixels = np.asarray(animation.convert("RGB"), dtype=float)[30:-30]
    data, forecast, difference = (pixels[:, left : left + 320] for left in (0, 332, 664))
    assert np.abs(forecast - data).mean() < 0.1 * np.abs(difference - data).mean()
