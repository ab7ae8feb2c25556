"""The settings of the noise model."""

from pydantic import Field, NonNegativeFloat

from verode.settings_group import SettingsGroup


class NoiseSettings(SettingsGroup):
    """How the likelihood is chosen from the data: the group `noise`."""

    enabled: bool = True
    """False takes every cell and column at its value, with independent Gaussian errors."""
    outlier_rate: float = Field(default=0.01, gt=0, lt=0.5)
    """The prior probability that a cell is a gross error."""
    suspect_rate: float = Field(default=0.1, gt=0, lt=0.5)
    """The same for suspect cells, which are discounted only if the equations then fit far better..."""
    min_suspect_gain: float = Field(default=2.0, gt=1)
    """...by this factor in a state's mean squared residual."""
    min_approximate_suspect_gain: float = Field(default=25.0, gt=1)
    """The same where the equations then still leave errors far above the noise."""
    max_suspect_fraction: float = Field(default=0.15, ge=0, lt=0.5)
    """The fraction of a column that may be suspect. More is taken as signal."""
    column_significance: float = Field(default=0.003, gt=0, le=1)
    """A column is left out if no test finds a signal in it at this level."""
    min_evidence: NonNegativeFloat = 5.0
    """Nats by which the residuals must favour autocorrelated or log-normal noise for a second discovery."""
    model_error_margin: NonNegativeFloat = 4.0
    """Nats by which a smooth or slow error of the model must be likelier than autocorrelated noise."""
    min_correlation_time_count: float = Field(default=6.0, ge=1)
    """Correlation times that the data must span. A slower error cannot be told from a wrong model."""
