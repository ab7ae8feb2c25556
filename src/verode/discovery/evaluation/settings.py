"""The settings of free runs and of the check on test data."""

from pydantic import Field, PositiveFloat, PositiveInt

from verode.settings_group import SettingsGroup


class EvaluationSettings(SettingsGroup):
    """Free runs and the `test_data` check: the group `evaluation`. None of them changes the equations."""

    max_run_count: PositiveInt = 50
    """Runs that are integrated, evenly spaced among all. This bounds the time."""
    max_sample_count: int = Field(default=200_000, ge=1000)
    """Samples that free runs are scored on. Longer runs are thinned or, if they have inputs, truncated."""
    max_implicit_steps: PositiveInt = 100_000
    """Steps of the implicit solver, for stiff equations, that all runs together may take."""
    test_sample_count: int = Field(default=3000, ge=50)
    """Samples of the test data that `test_data` judges. More are downsampled."""
    test_limit: PositiveFloat = 0.5
    """The squared forecast error at which `test_data` fails, as a fraction of that of the best constant."""
    test_caveat_limit: PositiveFloat = 0.1
    """The same fraction from which the equations are verified, but not identified."""
    test_noise_factor: PositiveFloat = 4.0
    """A squared error of up to this many noise variances always passes..."""
    test_variance_fraction: PositiveFloat = 0.01
    """...plus this fraction of the state's variance in the data, since a test run may barely move."""
    min_noise_sample_count: PositiveInt = 20
    """Values in a test run from which its own noise counts too. Shorter runs have the training noise."""
    perturbation_count: int = Field(default=4, ge=1, le=100)
    """Pairs of opposite perturbations of a forecast's start, each of the size of the noise."""
    min_perturbation: PositiveFloat = 0.01
    """Their least size, in standard deviations of the state, so that chaos shows in clean data too."""
    max_constant_perturbation: PositiveFloat = 0.01
    """Fitted constants are perturbed with them, by their uncertainty, up to this fraction of their values."""
    max_spread: PositiveFloat = 0.03
    """A forecast restarts when perturbations have grown to this fraction of the variance, as in chaos."""
    max_horizon_factor: PositiveFloat = 4.0
    """It also restarts after this many durations of the data's longest run, over which errors accumulate."""
    max_forecast_count: PositiveInt = 200
    """Forecasts that `test_data` makes in all. This bounds the time."""
    max_retry_count: PositiveInt = 4
    """Those of them that may be repeated with more steps and the implicit solver, after a rollout failed."""
