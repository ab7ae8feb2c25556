"""Forecast a held-out interval, and score it as the paper's Tables 1 and S5 do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.signal import find_peaks, periodogram

from verode.arrays import Floats
from verode.data.fields import Fields, Snapshots
from verode.data.trajectories import Trajectories
from verode.data.windows import cut_windows
from verode.equations import System
from verode.reduce.errors import FieldErrors, field_errors
from verode.reduce.pod import Pod
from verode.rollout import compute_nmse, integrate_system
from verode.studies.scores import compute_forecast_errors, forecast_runs

_SCORED_WINDOW_COUNT = 8
_FREQUENCY_SAMPLE_COUNT = 2000


@dataclass(frozen=True, eq=False)
class Forecast:
    """One rollout over a whole interval. `latent` holds the coordinates of `fields`."""

    system: System
    pod: Pod
    fields: Fields
    latent: Trajectories

    @cached_property
    def coordinates(self) -> Floats:
        return forecast_runs(self.system, self.latent.runs)[0]

    @cached_property
    def snapshots(self) -> tuple[Snapshots, Snapshots, Snapshots]:
        """Simulated, reduced and forecast."""
        return (
            self.fields.runs[0].snapshots,
            self.pod.decompress(self.latent.x),
            self.pod.decompress(self.coordinates),
        )

    @cached_property
    def errors(self) -> FieldErrors:
        return field_errors(*self.snapshots)

    def compute_scores(self, window_samples: int) -> dict[str, float]:
        windows = cut_windows(self.latent, _SCORED_WINDOW_COUNT, window_samples)
        window_errors = compute_forecast_errors(self.system, windows)
        return {
            "window_nmse": float(np.median(window_errors)),
            "full_interval_nmse": compute_nmse(self.latent.x, self.coordinates),
            **{f"{name}_error": error for name, error in self.errors.compute_means().items()},
        }


def estimate_model_frequencies(system: System, start: Floats, step: float) -> Floats:
    """(states / 2,): the strongest angular frequencies of a long rollout, lowest first, or NaN.

    They are read from all coordinates together, since POD mixes harmonics of near-equal energy.
    """
    x = integrate_system(system, start[None], step * np.arange(_FREQUENCY_SAMPLE_COUNT))[0]
    # Padding makes the bins fine enough for a ratio to be read to 0.01 %.
    frequencies, powers = periodogram(x.T, 2 * np.pi / step, "hann", nfft=2**19)
    power = powers.sum(axis=0)
    peak_count = max(1, len(start) // 2)
    peaks = find_peaks(power)[0]
    strongest = np.sort(peaks[np.argsort(-power[peaks])[:peak_count]])
    return np.pad(frequencies[strongest], (0, peak_count - len(strongest)), constant_values=np.nan)
