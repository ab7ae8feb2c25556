"""The error of a field's forecast, and the part of it that the reduction causes."""

from typing import NamedTuple

import numpy as np

from verode.arrays import Floats
from verode.data.fields import Snapshots


class FieldErrors(NamedTuple):
    """The relative errors of the paper's Eq. S23. Each is (samples,).

    Attributes:
        truncation: of the reduced snapshots against the truth.
        dynamics: of the forecast against the reduced snapshots.
        end_to_end: of the forecast against the truth.
    """

    truncation: Floats
    dynamics: Floats
    end_to_end: Floats

    def compute_means(self) -> dict[str, float]:
        return {name: float(errors.mean()) for name, errors in self._asdict().items()}


def field_errors(
    truth: Snapshots, reduced: Snapshots, forecast: Snapshots, weights: Floats | None = None
) -> FieldErrors:
    """The truncation, dynamics and end-to-end errors of each snapshot.

    Args:
        truth: (samples, *grid).
        reduced: `truth`, compressed and decompressed.
        forecast: (samples, *grid).
        weights: (*grid), the area of each cell.
    """
    pairs = ((truth, reduced), (reduced, forecast), (truth, forecast))
    return FieldErrors(*(compute_relative_errors(reference, other, weights) for reference, other in pairs))


def compute_relative_errors(reference: Snapshots, other: Snapshots, weights: Floats | None = None) -> Floats:
    """(samples,): |other - reference| / |reference|, over the cells that are NaN in neither.

    It is infinite for a snapshot of `other` that is all NaN, as after a failed rollout.
    """
    metric = np.float64(1) if weights is None else np.sqrt(weights)
    errors = np.full(len(reference), np.inf)
    for i, (exact, estimate) in enumerate(zip(np.asarray(reference), np.asarray(other), strict=True)):
        is_known = ~(np.isnan(exact) | np.isnan(estimate))
        if not is_known.any():
            continue
        error_norm = np.sqrt(np.sum(((estimate - exact) * metric)[is_known] ** 2))
        reference_norm = np.sqrt(np.sum((exact * metric)[is_known] ** 2))
        if reference_norm:
            errors[i] = error_norm / reference_norm
        elif not error_norm:
            errors[i] = 0.0
    return errors
