"""The verdict, the advice and the noise model, as the terminal, the report and the files show them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import verode
from tests.report import results
from tests.report.test_page import ParsedPage
from verode.cli.summary import format_summary
from verode.data.noise_model import DiscountedCell, NoiseModel, StateNoise
from verode.discovery.rivals import Ambiguity
from verode.report.advice import collect_advice
from verode.report.excerpts import select_excerpts
from verode.report.plots import plot_rollouts
from verode.results import write_result
from verode.tracking.discovery import build_metrics, build_tags

NOISE_MODEL = NoiseModel(
    {
        "x": StateNoise("additive", 0.01, correlation_time=0.5),
        "v": StateNoise("proportional", 0, relative=0.05),
    },
    (
        DiscountedCell("0", 5.0, "x", -999.0, "dropout"),
        DiscountedCell("0", 7.5, "x", 0.25, "outlier"),
        DiscountedCell("=cmd()", 1.0, "v", 2.0, "clipped"),
    ),
    ("<img src=b.png>",),
)


def make_identified_result():
    return replace(results.discover_van_der_pol(), ambiguity=Ambiguity())


@pytest.mark.parametrize(
    ("get_result", "words"),
    [
        (make_identified_result, "identified"),
        (results.verify_ambiguous_rotation, "verified but not identified"),
        (results.verify_linear_model, "not verified"),
        (lambda: results.discover_wave_field(40), "verified but not identified"),
    ],
)
def test_every_output_has_the_same_words(get_result, words, tmp_path):
    found = get_result()
    write_result(found, tmp_path)
    stored = json.loads((tmp_path / "verdict.json").read_text())
    assert found.status == stored["status"] == build_tags(found)["status"] == words
    assert found.verdict.startswith(f"{words.capitalize()}: ") and "free run from" in found.verdict
    assert found.verdict == stored["verdict"]
    assert f">{words.capitalize()}</span>" in (tmp_path / "report.html").read_text()
    assert f"\n\n{found.verdict}" in format_summary(found)
    assert bool(stored["advice"]) == (words != "identified")
    assert all(line in format_summary(found) for line in stored["advice"])
    if found.model:
        assert json.loads((tmp_path / "model.json").read_text())["verdict"] == words


def test_a_caveat_is_quoted_and_bars_identification():
    found = replace(make_identified_result(), ambiguity=Ambiguity(caveats=("The input is aliased.",)))
    assert (found.status, found.model.status) == (verode.Status.NOT_IDENTIFIED,) * 2
    assert "The input is aliased." in found.verdict and "rival" not in found.verdict


def test_the_noise_model_is_shown_everywhere_as_text(tmp_path):
    found = replace(make_identified_result(), noise_model=NOISE_MODEL)
    write_result(found, tmp_path)
    page, tags = ParsedPage((tmp_path / "report.html").read_text()), build_tags(found)
    for text in (page.text, format_summary(found)):
        assert "x: additive, standard deviation 0.01, autocorrelated over a time of 0.5" in text
        assert "v: proportional, 5 % of the value" in text
        assert "Discounted 3 cells of the data" in text and "-999" in text
        assert "<img src=b.png>" in text
    assert "b.png" not in page.urls
    assert (tags["noise.v"], tags["noise_columns"]) == (str(NOISE_MODEL.states["v"]), "<img src=b.png>")
    assert build_metrics(found)["discounted_cells"] == 3
    cells = pd.read_csv(tmp_path / "discounted_cells.csv")
    assert (list(cells["value"]), list(cells["run"])) == ([-999, 0.25, 2], ["0", "0", "'=cmd()"])
    assert verode.load(tmp_path / "model.json").noise == NOISE_MODEL.states


def test_discounted_cells_are_marked_without_moving_the_axis():
    found = results.discover_van_der_pol()
    excerpts = select_excerpts(found)
    plain, marked = (
        plot_rollouts(found.data, excerpts, cells) for cells in ((), NOISE_MODEL.discounted_cells)
    )
    low, high = plain.axes[0].get_ylim()
    assert marked.axes[0].get_ylim() == (low, high)
    marks = [
        {
            line.get_marker(): line.get_xydata().tolist()
            for line in ax.lines
            if line.get_label() == "discounted"
        }
        for ax in marked.axes
    ]
    assert marks == [{"v": [[5.0, low]], "x": [[7.5, 0.25]]}, {}]


def advise_with_settings(found, **changes):
    return " ".join(collect_advice(replace(found, settings=found.settings.model_copy(update=changes))))


def test_advice_repeats_no_option_that_was_given():
    t = np.linspace(0, 10, 100)
    x = [np.c_[np.sin(t + phase), np.cos(t + phase)] for phase in (0, 1)]
    plain = verode.verify("x0' = -0.5*x0; x1' = -x1", x, t)
    searched = {"proposers": ("search",), "equations": ("x0' = -0.5*x0; x1' = -x1",)}
    assert all(
        option in advise_with_settings(plain, **searched)
        for option in ("--order", "--inputs", "--parameters")
    )
    assert "--equations" in advise_with_settings(plain, proposers=("search",))
    assert "--refine" in advise_with_settings(plain) and "verode verify" not in advise_with_settings(plain)
    assert "--refine" not in advise_with_settings(plain, refine="least-squares")
    given = verode.verify("x0' = -0.5*x0; x1' = -x1", x, t, parameters={"k": [1, 2]}, inputs={"u": [t, t]})
    assert "--" not in advise_with_settings(given, order=2, **searched)


def test_advice_names_noise_and_clipping_as_causes():
    noise_model = replace(NOISE_MODEL, states={"x": StateNoise("additive", 1.0)})
    found = replace(results.verify_ambiguous_rotation(), noise_model=noise_model)
    advice = " ".join(collect_advice(found))
    assert "Noise is 100% of x's variance" in advice and "The values of v are clipped" in advice


def test_a_suggested_start_of_a_population_is_not_negative():
    t = np.linspace(0, 3, 30)
    x = 10 / (1 + 32 * np.exp(-t)) * (1 + 0.05 * np.random.default_rng(0).standard_normal(len(t)))
    summary = format_summary(verode.discover(x, t, proposers=["search"], threads=1))
    assert float(summary.partition("Measure a run from x0 = ")[2].partition(",")[0]) >= 0


def test_equations_without_a_fit_still_get_the_noise_of_each_state():
    t = np.linspace(0, 5, 400)
    x = np.exp(-t) + 0.01 * np.random.default_rng(0).standard_normal(len(t))
    found = verode.verify("x0' = 1e6*x0**2 + 1e6", x, t)
    assert found.pool[0].fit is None and "blows up before" in found.verdict
    assert found.noise_model.states["x0"].additive == pytest.approx(0.01, rel=0.2)
