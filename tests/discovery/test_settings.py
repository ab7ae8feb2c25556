import ast
from pathlib import Path

import numpy as np
import pytest

import verode
from verode.presets import PRESETS, create_settings

PACKAGE = Path(verode.__file__).parent


def test_a_tuning_setting_changes_the_discovery_and_only_then_is_recorded():
    t = np.linspace(0, 5, 60)
    default, changed = (
        verode.verify("x0' = -0.5*x0", np.exp(-0.5 * t)[:, None], t, **options)
        for options in ({}, {"scoring.node_penalty": 2})
    )
    assert [found.candidates["score_structure"][0] for found in (default, changed)] == pytest.approx([1.8, 6])
    assert changed.settings.to_flat_dict() == default.settings.to_flat_dict() | {"scoring.node_penalty": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "fast"}, "'preset' cannot be 'fast'. Choose from auto, paper"),
        ({"search": {"margin": 1}}, "no setting 'search.margin'. The settings are max_operation_count"),
        ({"decoded": []}, "'decoded' cannot be"),
        ({"fitting.max_steps": 10**19}, "'fitting.max_steps' cannot be"),
        ({"fitting.min_segment_length": 1}, "'fitting.min_segment_length' cannot be 1"),
    ],
)
def test_an_invalid_setting_is_named(options, message):
    with pytest.raises(verode.InputError, match=message):
        create_settings(**options)


def test_a_presets_defaults_yield_to_the_users_options():
    settings = create_settings(preset="paper", rounds=2, temperature=None)
    assert (settings.refine, settings.rounds, settings.temperature) == ("nelder-mead", 2, 0.1)


def find_preset_references(source):
    """Lines that compare a preset, or that hold a preset's name beside the word preset."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare | ast.keyword | ast.AnnAssign | ast.Assign | ast.Dict | ast.Match):
            has_name = any(isinstance(n, ast.Constant) and n.value in list(PRESETS) for n in ast.walk(node))
            if has_name and "preset" in ast.unparse(node).lower():
                yield node.lineno


def test_only_the_presets_module_names_a_preset():
    assert list(find_preset_references('is_paper = settings.preset == "paper"'))
    paths = {
        path.name for path in PACKAGE.rglob("*.py") if any(find_preset_references(path.read_text("utf-8")))
    }
    assert paths == {"presets.py"}
