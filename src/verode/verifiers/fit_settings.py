"""The limits of the absolute tests of the fit."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from verode.settings_group import SettingsGroup


class FitVerifierSettings(SettingsGroup):
    """A part of VerifierSettings."""

    fit_limit: PositiveFloat = 0.1
    """The fraction of a state's variance that may be neither fitted nor noise."""
    fit_noise_margin: NonNegativeFloat = 5.0
    """The relative margin on a known noise variance, times the root of the sample count, for many samples."""
    fit_min_f_statistic: PositiveFloat = 15.0
    """Noise variances that a signal weaker than the noise must explain for each fitted value."""
    fit_max_error_growth: PositiveFloat = 50.0
    """Rollouts must follow the data over segments in which an error grows by at most this factor..."""
    fit_max_path_length: PositiveFloat = 60.0
    """...and a state travels at most this many standard deviations: about ten periods."""
    approximation_chi_square: PositiveFloat = 4.0
    """Equations are approximate, and not identified, if residuals exceed this many noise variances..."""
    approximation_fraction: NonNegativeFloat = 1e-6
    """...and leave more than this fraction of a state's variance. `structure` ignores less than that too."""
    interval_limit: PositiveFloat = 1.0
    """The squared error in one interval of a run, as a multiple of the data's variance in that interval."""
    interval_count: PositiveInt = 8
    """Intervals that each run is cut into, unless that leaves too few samples in each."""
    interval_variance_fraction: PositiveFloat = 0.01
    """The fraction of a state's whole variance that is added to an interval's, where it may be at rest."""
    forecast_limit: PositiveFloat = 0.3
    """The squared forecast error, as a fraction of that of assuming no change."""
    forecast_noise_factor: NonNegativeFloat = 3.0
    """Noise variances added to that baseline's error, since held-out data may barely move."""
    forecast_variance_fraction: PositiveFloat = 0.01
    """The fraction of a state's variance that is added to it for the same reason..."""
    forecast_random_walk_fraction: PositiveFloat = 0.25
    """...and at most this over the segment count, since a random walk moves as little in a segment."""
    structure_limit: PositiveFloat = 0.25
    """The change in long rollouts, as a fraction of a state's range, that a correction may cause."""
    structure_significance: float = Field(default=1e-3, gt=0, lt=1)
    """The probability that noise alone makes one kind of correction significant."""
    structure_min_explained_fraction: float = Field(default=0.75, ge=0, le=1)
    """The fraction of the residuals' variance beyond the noise that a correction must remove."""
    structure_max_term_count: NonNegativeInt = 48
    """Monomials that are tried as corrections, over all equations. This bounds their degree."""
