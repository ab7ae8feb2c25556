"""The result of `discover` or `verify`, as text for the terminal."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verode.discovery.result import Discovery
    from verode.model.model import Model
    from verode.report.outcome import Outcome

_MAX_PRINTED_RIVALS = 3
_MAX_PRINTED_CELLS = 5


def format_summary(found: "Outcome") -> str:
    """The equations and the verdict, then the evidence, the noise and the advice."""
    from verode.equations.printing import format_on_one_line
    from verode.report.advice import collect_advice
    from verode.report.outcome import get_dynamics

    dynamics = get_dynamics(found)
    rivals = [format_on_one_line(rival) for rival in dynamics.rivals[:_MAX_PRINTED_RIVALS]]
    paragraphs: list[Iterable[str]] = [
        [str(dynamics.best)],
        [found.verdict],
        [f"Failed {check.name}: {check.explanation}" for check in found.checks if check.failed],
        _format_standard_errors(dynamics.best) if found.model else [],
        _format_section("Rivals that fit the data as well", rivals if found.model else []),
        _format_test_errors(dynamics),
        _format_noise(found),
        _format_section("What to try", [f"- {line}" for line in collect_advice(found)]),
    ]
    return "\n\n".join(filter(None, map("\n".join, paragraphs)))


def _format_section(title: str, lines: list[str]) -> list[str]:
    """No lines, not even the title, if `lines` is empty."""
    return [f"{title}:", *(f"  {line}" for line in lines)] if lines else []


def _format_standard_errors(model: "Model") -> list[str]:
    rows = list(model.constants.dropna().itertuples())
    labels = [f"{row.equation}': {row.term}" for row in rows]
    width = max(map(len, labels), default=0)
    lines = [
        f"{label:<{width}} {row.value:>12.6g} +/- {row.standard_error:.2g}"
        for label, row in zip(labels, rows, strict=True)
    ]
    return _format_section("Constants, with their standard errors", lines)


def _format_test_errors(found: "Discovery") -> list[str]:
    if found.test is None or not (free_run := found.test.free_run).rollouts:
        return []
    rows = list(free_run.by_state.itertuples(name=None))
    if len(rows) > 1:
        rows.append(("all states", free_run.nmse, free_run.rmse))
    width = max(len(name) for name, _, _ in rows)
    lines = [f"{name:<{width}}  NMSE {nmse:<9.3g} RMSE {rmse:.3g}" for name, nmse, rmse in rows]
    return _format_section("Errors of the free run on the test data", lines)


def _format_noise(found: "Outcome") -> Iterator[str]:
    from verode.report.noise import describe_omissions, describe_state_noise

    yield from _format_section(
        "Noise", [f"{state}: {text}" for state, text in describe_state_noise(found).items()]
    )
    yield from describe_omissions(found)
    cells = found.discounted_cells
    lines = [
        f"{cell.state} = {cell.value:.6g} at t = {cell.time:.6g} in {cell.data} run {cell.run}: {cell.reason}"
        for cell in cells.head(_MAX_PRINTED_CELLS).itertuples()
    ]
    if len(cells) > len(lines):
        lines.append(f"and {len(cells) - len(lines):,} more, in discounted_cells.csv")
    yield from _format_section("Discounted cells", lines)
