"""What to try when the equations are not identified, chosen from the checks, the caveats and the noise."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from verode.discovery.evaluation.holdout import CHECK_NAME as TEST_CHECK
from verode.discovery.order import measure_least_reversal
from verode.model.status import Status
from verode.report.outcome import Outcome, get_dynamics, get_field_discovery

if TYPE_CHECKING:
    from verode.discovery.result import Discovery

_FIT_CHECKS = frozenset(["fit", "forecast", "interval", "local", "statistics", "structure"])
_LONG_TERM_CHECKS = frozenset(
    ["amplitude", "attraction", "bounded", "consistency", "equilibrium", "family", "period", "trend"]
)
_KNOWLEDGE_CHECKS = frozenset(["conserved", "forbidden", "known", "non_negative", "required", "symmetry"])
# Any other check comes from the user's verifier.
BUILT_IN_CHECKS = frozenset(
    [*_FIT_CHECKS, *_LONG_TERM_CHECKS, *_KNOWLEDGE_CHECKS, "chance", "parameter", "reduction", TEST_CHECK]
)
MIN_SAMPLES_PER_STATE = 100
# From these fractions on, of a state's variance and of the cells, the measurements are named as a cause.
_MIN_NOISE_FRACTION, _MIN_DISCOUNTED_FRACTION = 0.1, 0.05
# A test state is outside the training data if it passes their range by this fraction of it.
_RANGE_MARGIN = 0.25

_NO_DYNAMICS_ADVICE = (
    "A curve with no dynamics explains the data about as well as the equations do. Add runs from other "
    "starting states, or record until the system returns to states that it has been in."
)


def collect_advice(found: Outcome) -> list[str]:
    """Suggestions as plain text, the most specific first. None if the equations are identified."""
    if found.status is Status.IDENTIFIED:
        return []
    dynamics = get_dynamics(found)
    if found.status is Status.NOT_IDENTIFIED:
        advice = [*_advise_on_search(dynamics), *_advise_on_ambiguity(found), *_advise_on_noise(dynamics)]
        advice.append("Until the law is identified, forecast only near the measured states.")
    elif [check.name for check in found.checks if check.failed] == [TEST_CHECK] and dynamics.selected:
        advice = [*_advise_on_test(dynamics), *_advise_on_search(dynamics)]
    else:
        advice = list(_advise_on_rejection(found))
    return list(dict.fromkeys(advice))


def format_start(start: dict[str, float]) -> str:
    return ", ".join(f"{state} = {value:.4g}" for state, value in start.items())


def _advise_on_ambiguity(found: Outcome) -> Iterator[str]:
    dynamics = get_dynamics(found)
    caveat_names = {check.name for check in found.checks if check.caveat}
    if get_field_discovery(found):
        # Its rivals differ in the coordinates, which no experiment can set.
        yield "Add runs that start from other snapshots, each with its transient."
    elif dynamics.telling_start:
        yield f"Measure a run from {format_start(dynamics.telling_start)}, to distinguish the rivals."
    elif dynamics.rivals:
        yield "Add runs from other starting states, to distinguish the rivals."
    elif not (caveat_names or found.settings.proposers):
        yield "Let verode discover search the same data for rivals of these equations."
    if caveat_names & _LONG_TERM_CHECKS:
        yield "Record a longer run, which shows where the states go in the long term."
    if "chance" in caveat_names:
        yield _NO_DYNAMICS_ADVICE
    if caveat_names & _FIT_CHECKS:
        yield from _advise_on_fit(found)
    if TEST_CHECK in caveat_names:
        yield from _advise_on_test(dynamics)
    for name in sorted(caveat_names - BUILT_IN_CHECKS):
        yield f"See the caveat of your own verifier “{name}”."


def _advise_on_rejection(found: Outcome) -> Iterator[str]:
    dynamics, settings = get_dynamics(found), found.settings
    failed_names = [check.name for check in found.checks if check.failed and check.name != TEST_CHECK]
    if not settings.verifiers.enabled and not failed_names:
        yield "Remove the setting verifiers.enabled: false, so that the equations are tested."
        return
    for name in failed_names:
        if name in _KNOWLEDGE_CHECKS:
            yield f"The equations violate the “{name}” entry of the knowledge settings. Check that entry."
        elif name == "parameter":
            yield "Check that each parameter's column holds the value of its run, and that it has an effect."
        elif name == "reduction":
            yield "The coordinates miss part of the field. Allow more, or remove any start-up transient."
        elif name not in BUILT_IN_CHECKS:
            yield f"Check your own verifier “{name}”: its explanation says what it returned or raised."
    # Without a failed check, the equations could not be integrated.
    has_poor_fit = not failed_names or not _FIT_CHECKS.isdisjoint(failed_names)
    has_wrong_behaviour = not _LONG_TERM_CHECKS.isdisjoint(failed_names)
    if not (has_poor_fit or has_wrong_behaviour or "chance" in failed_names):
        return
    if has_poor_fit or (has_wrong_behaviour and not settings.proposers):
        yield from _advise_on_search(dynamics)
        yield from _advise_on_fit(found)
    elif has_wrong_behaviour:
        yield (
            "The equations fit the data, but their long-term behaviour differs. Add runs from other starting "
            "states, and remove any interval in which the conditions changed."
        )
    if "chance" in failed_names and (settings.proposers or not (has_poor_fit or has_wrong_behaviour)):
        yield from _advise_on_search(dynamics)
        yield _NO_DYNAMICS_ADVICE
        yield from _advise_on_order(dynamics)
    yield from _advise_on_noise(dynamics)
    yield from dynamics.advice
    if has_poor_fit and not get_field_discovery(found):
        yield "Check in the notes on what was read that time, runs and states are the columns that you meant."


def _advise_on_fit(found: Outcome) -> Iterator[str]:
    """The causes of a systematic residual. Each option is named only if it was not given."""
    dynamics, settings = get_dynamics(found), found.settings
    data, symbols = dynamics.data, dynamics.data.symbols
    if get_field_discovery(found):
        yield "The coordinates may not determine their own future. Remove any start-up transient."
        return
    if not settings.proposers:
        if not settings.fits_constants and dynamics.best.system.constants:
            yield "The constants were tested as given. Fit them too, with --refine (refine='least-squares')."
        yield "The given terms may be wrong or incomplete. Let verode discover search for others."
        return
    yield "The states may not determine their own future. Measure any variable that is missing."
    yield from _advise_on_order(dynamics)
    if not symbols.inputs:
        yield "If something drives the system, record it and name it with --inputs."
    if len(data.runs) > 1 and not symbols.parameters:
        yield "If conditions differ between the runs, give them as --parameters, or take one run at a time."
    if not settings.equations and not settings.terms:
        yield "If the library lacks a term that you expect, add it with the setting terms, or --equations."


def _advise_on_order(found: "Discovery") -> Iterator[str]:
    """Only if order 2 was neither given, nor ruled out, nor tried."""
    settings, states = found.settings, found.data.symbols.states
    if settings.order != "auto" or not settings.proposers or found.best.measured != states:
        return
    is_skipped = bool(settings.equations) or len(states) > settings.selection.max_position_count
    if is_skipped or measure_least_reversal(found.data) <= settings.selection.min_reversal_fraction:
        yield "If the columns are positions without their velocities, give --order 2."


def _advise_on_search(found: "Discovery") -> Iterator[str]:
    settings = found.settings
    if settings.proposers and settings.max_degree is not None:
        yield f"The search was limited to polynomials of degree {settings.max_degree}. Remove that limit."


def _advise_on_test(found: "Discovery") -> Iterator[str]:
    assert found.test
    test_data, state_count = found.test.free_run.data, len(found.best.measured)
    low, high = np.nanmin(found.data.x, axis=0)[:state_count], np.nanmax(found.data.x, axis=0)[:state_count]
    margin = _RANGE_MARGIN * (high - low)
    is_outside = ((test_data.x < low - margin) | (test_data.x > high + margin)).any(axis=0)
    names = [state for state, flag in zip(found.best.measured, is_outside, strict=True) if flag]
    test_values = test_data.find_fixed_values()
    names += [name for name, value in found.best.fixed_values.items() if test_values.get(name) != value]
    if names:
        yield (
            f"The test data leave the range of the training data in {', '.join(names)}, and the equations "
            "do not hold there. Add runs in that range to the training data, and test on new ones."
        )
    yield (
        "Check that the test runs have the conditions and the units of the training data. If a condition "
        "differs, record it in both."
    )


def _advise_on_noise(found: "Discovery") -> Iterator[str]:
    data, noise_model = found.data, found.noise_model
    states = found.best.measured
    for state, x in zip(states, data.x.T, strict=False):
        noise = noise_model.states.get(state)
        if noise is None or not (variance := np.nanvar(x)) > 0:
            continue
        if (fraction := min(1.0, np.nanmean(noise.compute_variance(x)) / variance)) > _MIN_NOISE_FRACTION:
            remedy = "Record for longer" if noise.correlation_time else "Add replicates"
            yield f"Noise is {fraction:.0%} of {state}'s variance. {remedy}, or measure more precisely."
    cells = noise_model.discounted_cells
    if clipped_states := dict.fromkeys(cell.state for cell in cells if cell.reason == "clipped"):
        yield f"The values of {', '.join(clipped_states)} are clipped. Widen the range of the sensor."
    fault_count = sum(cell.reason != "clipped" for cell in cells)
    if fault_count > _MIN_DISCOUNTED_FRACTION * data.samples * len(states):
        yield f"{fault_count:,} cells were discounted. If they are real, fast events, sample more often."
    if data.samples < MIN_SAMPLES_PER_STATE * len(states):
        yield f"{data.samples} samples are little evidence. Sample more often, or for longer."
