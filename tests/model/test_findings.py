"""The verdict and the noise that a model carries into model.json and its exports."""

from dataclasses import replace

import pytest

from verode import Model, Status
from verode.data.noise_model import StateNoise
from verode.equations import Symbols, parse_system

PLAIN = Model(parse_system("x' = -0.5*x", Symbols(("x",))))
MODEL = replace(PLAIN, status=Status.NOT_IDENTIFIED, noise={"x": StateNoise("count", 0.0, dispersion=1.5)})


def test_they_add_keys_to_format_1_and_are_read_back():
    stored = MODEL.to_dict()
    assert PLAIN.to_dict().items() < stored.items()
    assert (stored["verdict"], stored["noise"]["x"]["kind"]) == ("verified but not identified", "count")
    loaded = Model.from_dict(stored)
    assert (loaded.status, loaded.noise) == (MODEL.status, MODEL.noise)


@pytest.mark.parametrize(
    "change",
    [
        {"equations": {"x": "-0.6*x"}},
        {"verdict": "perfect"},
        {"noise": 0.01},
        {"noise": {"x": {"kind": "count\nraise SystemExit", "additive": 1}}},
    ],
)
def test_they_are_dropped_from_an_edited_file_that_still_opens(change):
    loaded = Model.from_dict(MODEL.to_dict() | change)
    assert (loaded.status, loaded.noise) == (None, {})


def test_exports_mention_them_in_comments_alone():
    comments = ["Verdict: verified but not identified.", "Noise of x: count, variance 1.5 times the value."]
    assert MODEL.python() == "".join(f"# {comment}\n" for comment in comments) + PLAIN.python()
    assert MODEL.latex() == PLAIN.latex().replace("\n", f" % {' '.join(comments)}\n", 1)
