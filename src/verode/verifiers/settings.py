"""The settings of the verifiers."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from verode.verifiers.chance_settings import ChanceSettings
from verode.verifiers.fit_settings import FitVerifierSettings

ALWAYS_RECORDED = (
    "enabled",
    "tolerance",
    "bound",
    "horizon",
    "discard",
    "step",
    "starts",
    "start_runs",
    "reference_runs",
    "reference_after",
    "coordinates",
    "time_scale",
)
"""The fields that every run records. It records the others only where they differ from their defaults."""


class VerifierSettings(FitVerifierSettings, ChanceSettings):
    """The verifiers' limits, and the thresholds that classify the data: the group `verifiers`.

    Times are in the data's own unit. Scaled units are a state's standard deviation over the run.
    """

    enabled: bool = True
    """False leaves only the verifiers of the user's knowledge, and the user's own."""
    tolerance: PositiveFloat = 1.0
    """A factor on every limit but `bound`."""
    bound: PositiveFloat = 3.0
    """The limit of `bounded`: the largest magnitude in a long rollout, as a multiple of the observed one."""
    horizon: PositiveFloat | None = None
    """The duration of a long rollout. None derives it from the data."""

    # The limit-cycle suite. Its default limits are the published ones.
    discard: NonNegativeFloat | None = None
    """The duration of a long rollout's transient, which is left out. None is half the horizon."""
    step: PositiveFloat | None = None
    """A long rollout's output step. None is the data's median step."""
    starts: PositiveInt = 3
    """Long rollouts for each reference case, from states that are evenly spaced over it."""
    start_runs: tuple[NonNegativeInt, ...] | None = Field(default=None, min_length=1)
    """Indices of runs, from 0, whose first states start the long rollouts instead."""
    reference_runs: tuple[NonNegativeInt, ...] | None = Field(default=None, min_length=1)
    """Indices of the runs that give the reference. Those with equal parameters form one case. None is all."""
    reference_after: NonNegativeFloat = 0.0
    """The time that is left out at the start of each reference run."""
    coordinates: tuple[str | NonNegativeInt, ...] | None = Field(default=None, min_length=1)
    """States, by name or index, whose amplitude and time scale are compared. None is all."""
    time_scale: Literal["fft", "peaks"] = "fft"
    """The measure of the time scale: the strongest FFT frequency, or the median peak spacing."""
    horizon_periods: PositiveFloat = 10.0
    """Observed periods in a long rollout if `horizon` is None."""
    max_case_count: PositiveInt = 3
    """Reference cases that are used if `reference_runs` is None. This bounds the rollouts."""
    local_limit_factor: PositiveFloat = 2.0
    """The limit of `local`, as a multiple of the lowest error in the shortlist."""
    limit_cycle_amplitude_limit: PositiveFloat = 0.15
    """The relative error in amplitude that this suite's `amplitude` allows."""
    limit_cycle_period_limit: PositiveFloat = 0.1
    """The relative error in the time scale that this suite's `period` allows."""
    frequency_resolution: NonNegativeFloat = 0.1
    """The fraction of an FFT bin by which harmonics and a transient may shift the reference frequency."""
    consistency_amplitude_limit: PositiveFloat = 0.1
    """The coefficient of variation of the amplitude, over the starts, that `consistency` allows."""
    consistency_period_limit: PositiveFloat = 0.05
    """The same for the time scale."""

    # The limits of the behaviour suite, before noise widens them.
    equilibrium_limit: PositiveFloat = 0.1
    """The distance of long rollouts from the end of the data, as a fraction of a state's range."""
    trend_limit: PositiveFloat = 0.6
    """The relative error in the rates of decay or growth. It is wide because they are measured roughly."""
    amplitude_limit: PositiveFloat = 0.15
    """The relative error in a cycle's amplitude, for `amplitude` and `attraction`."""
    period_limit: PositiveFloat = 0.05
    """The relative error in the period."""
    family_limit: PositiveFloat = 0.3
    """The relative error in the logarithm of the size ratio of two distinct cycles."""
    statistics_limit: PositiveFloat = 0.2
    """The error in the states' standard deviation, mean or speed, relative to the observed variation."""

    # How far the behaviour suite's rollouts go past the end of a run, if `horizon` is None.
    extrapolation: float = Field(default=3.0, ge=0, le=100)
    """In durations of the run, unless one of the next three applies."""
    growth_extrapolation: float = Field(default=0.5, ge=0, le=100)
    """The same for a growing run, which says little about what follows."""
    driven_extrapolation: float = Field(default=1.0, ge=0, le=100)
    """The same for a run with a varying input, which has to be repeated."""
    min_extrapolated_periods: float = Field(default=8.0, ge=0, le=100)
    """Periods past the end of a cycle, at least, so that a slow change of amplitude shows."""

    # How the behaviour suite reads and classifies a run.
    max_run_count: PositiveInt = 8
    """Runs that are analysed. This bounds the rollouts."""
    max_sample_count: int = Field(default=3000, ge=60)
    """The last samples of a downsampled run that are analysed. This bounds each rollout."""
    min_gap_ratio: float = Field(default=15.0, gt=1)
    """A step of this many typical steps is a gap, across which nothing is interpolated."""
    max_noise_level: PositiveFloat = 0.4
    """Noise, in scaled units, above which only a steady cycle or a drift is recognised."""
    min_drift: PositiveFloat = 0.4
    """A state drifts if its mean moves this far, in scaled units, between sixths of the run..."""
    max_drift_variation: PositiveFloat = 0.3
    """...and each of those moves is within this fraction of their mean."""
    max_period_mismatch: PositiveFloat = 0.02
    """1 minus the autocorrelation at a lag at which the data repeat, before noise widens it."""
    max_rollout_period_mismatch: PositiveFloat = 0.1
    """The same for a rollout, which may still be converging."""
    min_period_sample_count: float = Field(default=4.0, ge=2)
    """Samples in the shortest period that is recognised. A shorter one may be aliasing."""
    max_cycle_change: PositiveFloat = 0.08
    """A cycle's relative change in size, at its latest rate, over the duration of the run."""
    rest_fraction: float = Field(default=0.3, ge=0.05, le=1)
    """The final fraction of a run that must be at rest for an equilibrium."""
    rest_amplitude: PositiveFloat = 0.02
    """The standard deviation, in scaled units and beyond the noise, up to which a state is at rest."""
    min_aperiodic_oscillation_count: PositiveFloat = 8.0
    """Oscillations without a period that make a run aperiodic. Fewer give no usable statistics."""
    max_aperiodic_amplitude_ratio: float = Field(default=1.5, gt=1)
    """The ratio between the amplitudes of its first and last thirds, up to which it is stationary."""
    min_amplitude_ratio: float = Field(default=1.15, ge=1)
    """The ratio between the amplitudes of a run's thirds from which it decays or grows."""
    min_periodic_amplitude_ratio: float = Field(default=1.02, ge=1)
    """The same for a run with a period, whose amplitude is measured more precisely."""
    min_superexponential_ratio: float = Field(default=1.15, ge=1)
    """The rise of that ratio, from early to late, from which growth may blow up and `bounded` is skipped."""
    min_trend: NonNegativeFloat = 0.3
    """The change in the logarithm of the amplitude, beyond the noise, from which `trend` applies."""
    min_periodic_trend: NonNegativeFloat = 0.05
    """The same for a decaying or growing oscillation, which is measured over whole periods."""
    min_off_cycle_distance: PositiveFloat = 0.2
    """The distance from a cycle, as a fraction of its size, from which a state tests `attraction`."""
    min_family_ratio: float = Field(default=1.3, gt=1)
    """The size ratio, beyond the noise, from which two cycles are distinct and `family` applies."""

    # When a system reproduces a run, so that the run's regime is no evidence against it.
    reproduction_limit: NonNegativeFloat = 1.5
    """The largest reduced chi-square of a state, unless its sampling error allows more."""
    reproduction_precision: NonNegativeFloat = 0.003
    """An error, as a fraction of a state's standard deviation, that counts as noise in that test."""
    min_sensitive_error_growth: float = Field(default=100.0, ge=1)
    """The growth of an error within a segment from which a system need not follow longer segments."""

    # The verifiers of the user's knowledge.
    known_limit: PositiveFloat = 1e-4
    """The relative difference from a known equation. It allows for rounded constants only."""
    non_negative_limit: PositiveFloat = 1e-4
    """The rate at which a non-negative state may fall at zero, as a fraction of its typical rate."""
    invariance_limit: PositiveFloat = 0.02
    """The relative error for `conserved` and `symmetry`, which tie constants that are fitted separately."""
    max_invariance_noise: NonNegativeFloat = 0.08
    """The relative noise level is added to that limit, up to this value."""
    knowledge_point_count: int = Field(default=256, ge=2, le=100_000)
    """Observed points at which the vector field is tested. As many perturbed ones are added."""
    knowledge_perturbation: float = Field(default=0.2, ge=0, le=1)
    """The fraction by which those move towards other observed values, and so off the observed paths."""

    @model_validator(mode="after")
    def _validate_discard(self) -> Self:
        if self.horizon is not None and self.discard is not None and self.discard >= self.horizon:
            raise ValueError(f"discard ({self.discard:g}) must be less than horizon ({self.horizon:g})")
        return self
