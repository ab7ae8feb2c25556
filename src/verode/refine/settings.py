"""The settings of multiple shooting."""

from pydantic import Field, PositiveFloat, PositiveInt

from verode.settings_group import SettingsGroup


class FitSettings(SettingsGroup):
    """How constants are fitted: the group `fitting`. An observation is one sample of one state."""

    search_observation_count: PositiveInt = 4000
    """Observations that candidates are ranked on. More data is downsampled, to bound the time."""
    final_observation_count: PositiveInt = 60_000
    """Observations that the selected model's constants are refined on."""
    min_sample_count: int = Field(default=500, ge=50)
    """Samples that downsampling leaves, however many states there are."""
    min_segment_length: int = Field(default=12, ge=4)
    """Samples in the first segments. Over so few, poor constants and chaos still follow the data."""
    segment_growth_factor: int = Field(default=4, ge=2)
    """The factor by which segments lengthen in one step."""
    max_unexplained_fraction: PositiveFloat = 0.02
    """Longer segments are accepted if they leave at most this fraction of the variance beyond the noise..."""
    max_chi_square_ratio: PositiveFloat = 1.8
    """...or raise the reduced chi-square by at most this factor."""
    max_error_growth: PositiveFloat = 2000.0
    """The factor by which an error may grow within a segment. Past it, a fit measures rounding errors."""
    max_steps: int = Field(default=150, ge=1, le=1_000_000)
    """The solver's steps for each segment. A small budget stops wrong candidates early."""
    max_steps_per_sample: int = Field(default=12, ge=1, le=100_000)
    """Further steps for each sample that a segment reaches."""
    max_iterations: PositiveInt = 15
    """Levenberg-Marquardt iterations for each candidate while ranking."""
    initial_state_iterations: int = Field(default=3, ge=0, le=100)
    """Iterations on each segment's initial state alone, for a given or stiff system that fits poorly."""
    tolerance: PositiveFloat = 0.05
    """Nats. Ranking stops iterating when a step would gain less."""
    final_tolerance: PositiveFloat = 1e-3
    """Nats. The same for the selected model's refinement."""
    final_rtol: PositiveFloat = 1e-7
    """The solver's relative tolerance in that refinement, at most."""
