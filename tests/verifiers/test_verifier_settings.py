import re
from pathlib import Path

import pytest

from verode.errors import InputError
from verode.presets import create_settings
from verode.verifiers.settings import ALWAYS_RECORDED, VerifierSettings

MANUAL_PAGE = Path(__file__).parents[2] / "docs/verifiers.md"


def test_a_limit_is_set_by_its_dotted_name_and_recorded():
    settings = create_settings(**{"verifiers.period_limit": 0.02})
    assert settings.verifiers.period_limit == 0.02
    recorded = settings.to_flat_dict()
    assert recorded["verifiers.period_limit"] == 0.02
    assert {f"verifiers.{name}" for name in ALWAYS_RECORDED} <= set(recorded)


@pytest.mark.parametrize(
    ("name", "value"),
    [("fit_limit", 0), ("rest_fraction", 1.5), ("extrapolation", 1e9), ("min_gap_ratio", 1)],
)
def test_a_value_out_of_range_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=rf"'verifiers\.{name}' cannot be"):
        create_settings(verifiers={name: value})


def test_the_manual_gives_every_limit_and_threshold_with_its_default():
    defaults = VerifierSettings().model_dump()
    mentions = re.findall(r"`(\w+)`\s\(([\d.]+)\)", MANUAL_PAGE.read_text(encoding="utf-8"))
    assert [(name, text) for name, text in mentions if defaults.get(name) != float(text)] == []
    non_numeric = {name for name, value in defaults.items() if not isinstance(value, int | float)}
    named = non_numeric & set(re.findall(r"`(\w+)`", MANUAL_PAGE.read_text(encoding="utf-8")))
    assert {name for name, _ in mentions} | named | set(ALWAYS_RECORDED) == set(defaults)
