"""A result's noise model in words, for the terminal, the report and MLflow."""

from collections import Counter

from verode.report.outcome import Outcome, get_dynamics


def describe_state_noise(found: Outcome) -> dict[str, str]:
    """The noise of each measured state, by symbol."""
    return {state: str(noise) for state, noise in found.noise_model.states.items()}


def describe_omissions(found: Outcome) -> list[str]:
    """A sentence on the discounted cells of each data set that has any, and one on noise-only columns."""
    test = get_dynamics(found).test
    cells_by_subject = {
        "the data": found.noise_model.discounted_cells,
        "the test data": test.discounted_cells if test else (),
    }
    sentences = []
    for subject, cells in cells_by_subject.items():
        if counts := Counter(cell.reason for cell in cells):
            reasons = ", ".join(f"{reason}: {count:,}" for reason, count in counts.most_common())
            sentences.append(
                f"Discounted {len(cells):,} cell{'s' * (len(cells) > 1)} of {subject} ({reasons})."
            )
    if columns := found.noise_model.noise_columns:
        sentences.append(f"Left out as noise alone: {', '.join(f'“{column}”' for column in columns)}.")
    return sentences
