"""The sentences of a verdict."""

import math
from collections.abc import Sequence

from verode.candidates.check import Check
from verode.discovery.evaluation.free_run import FreeRun
from verode.discovery.settings import Settings
from verode.model.status import Status

# From this NMSE on, the verdict says whether the noise of the start accounts for a free run's error: it
# does if it causes this fraction of that error alone.
_MIN_EXPLAINED_NMSE, _MIN_PERTURBATION_FRACTION = 0.1, 0.25


def format_verdict(status: Status, clause: str, *sentences: str) -> str:
    """`status`, a colon and `clause` as one sentence, followed by `sentences`."""
    return " ".join([f"{status.capitalize()}: {clause}.", *sentences])


def describe_rejection(checks: Sequence[Check], is_admissible: bool, settings: Settings) -> list[str]:
    """Why the best-ranked equations are not verified on the data: a clause, and any further sentence."""
    if is_admissible:
        cause = "none applies to the data" if settings.verifiers.enabled else "the verifiers are disabled"
        return [f"no verifier tested the best-ranked equations, because {cause}"]
    if crash := next((check for check in checks if check.crashed), None):
        return ["a verifier crashed", crash.explanation]
    if failed_names := ", ".join(check.name for check in checks if check.failed):
        return [f"the best-ranked equations fail these verifiers: {failed_names}"]
    return ["the best-ranked equations blow up, or exhaust the solver's step budget"]


def describe_passes(checks: Sequence[Check], settings: Settings) -> str:
    """A clause that counts the passed `checks`."""
    count = sum(check.decision == "passed" for check in checks)
    if not settings.verifiers.enabled:
        return f"passed your own {count} check(s) alone, with those against the data disabled"
    return f"passed all {count} verifiers that apply" if count > 1 else "passed the one verifier that applies"


def describe_rivals(rival_count: int) -> str:
    """A clause that continues `describe_passes`."""
    if not rival_count:
        return "and no rival that was found both fits as well and disagrees"
    if rival_count == 1:
        return "but a rival model fits as well and disagrees away from the data"
    return f"but {rival_count} rival models fit as well and disagree away from the data"


def describe_free_run(free_run: FreeRun, subject: str) -> str:
    """A sentence on the plain error. `subject` names the runs, such as "the test data"."""
    if not free_run.rollouts:
        return f"No run of {subject} has a value of every state, from which a free run could start."
    sentence = f"On {subject}, a free run from the measured start"
    if failure := free_run.first_failure:
        run_name = f" in run {failure.run.name}" if len(free_run.data.runs) > 1 else ""
        return f"{sentence} {failure.outcome} before t = {failure.end_time:.6g}{run_name}."
    sentence += f" has an NMSE of {free_run.nmse:.2g}"
    if len(free_run.rollouts) < len(free_run.data.runs):
        sentence += f", over {len(free_run.rollouts)} of {len(free_run.data.runs):,} runs"
    perturbation_nmse = free_run.perturbation_nmse
    is_large = free_run.nmse > _MIN_EXPLAINED_NMSE
    if is_large and _MIN_PERTURBATION_FRACTION * free_run.nmse < perturbation_nmse < math.inf:
        sentence += f"; the noise of the start alone causes {perturbation_nmse:.2g}"
    return f"{sentence}."
