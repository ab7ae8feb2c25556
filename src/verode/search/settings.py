"""The settings of the score and of the stepwise search."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from verode.evidence import EFFECTIVE_SAMPLE_SIZE
from verode.settings_group import SettingsGroup


class ScoreSettings(SettingsGroup):
    """The components of a fitted candidate's score: the group `scoring`."""

    effective_sample_size: float = Field(default=EFFECTIVE_SAMPLE_SIZE, ge=1)
    """Independent observations that a state's smooth residuals count as in a score, for one run."""
    numerical_precision: NonNegativeFloat = 1e-6
    """Residuals under this fraction of a state's spread are solver error, so a closer fit earns nothing."""
    node_penalty: NonNegativeFloat = 0.6
    """Nats for each node of an expression that is not made of library terms, and so has no prior."""
    nonlinear_factor_penalty: NonNegativeFloat = 2.0
    """Nats for each non-polynomial factor under model discrepancy, where it may imitate a series."""
    blow_up_penalty: NonNegativeFloat = 3.0
    """Nats if every probe rollout blows up. It scales with the square root of the fraction that does."""
    sign_change_penalty: NonNegativeFloat = 2.0
    """Nats, likewise, for probe rollouts that turn a positive state negative."""
    cancellation_weight: NonNegativeFloat = 1.0
    """The weight of the penalty on terms that are much larger than their sum."""
    rejection_penalty: NonNegativeFloat = 25.0
    """Nats for a best candidate that fails a verifier, which steers the search away from it."""
    contender_margin: NonNegativeFloat = 20.0
    """Nats from the best score within which a candidate can still win. Only those are probed."""
    probe_count: int = Field(default=32, ge=2, le=10_000)
    """Initial states, in and around the data, from which systems are compared."""
    probe_sample_count: int = Field(default=24, ge=2, le=10_000)
    """Output times of each probe rollout."""
    probe_margin: NonNegativeFloat = 0.5
    """How far those initial states reach beyond the data, as a fraction of each state's range."""
    probe_condition_margin: NonNegativeFloat = 0.0
    """The same for parameters and inputs. Rivals are compared at `selection.probe_margin` in both."""
    discrepancy_threshold: PositiveFloat = 4.0
    """A best reduced chi-square from this value on means that no candidate is exact."""
    discrepancy_factor: PositiveFloat = 100.0
    """The discrepancy's variance is then this multiple of the variance that the best candidate leaves..."""
    max_discrepancy_fraction: PositiveFloat = 3e-3
    """...and at most this fraction of each state's variance."""


class SearchSettings(SettingsGroup):
    """Budgets and margins of ranking and of the stepwise search: the group `search`."""

    max_operation_count: PositiveFloat = 7e9
    """Solver operations after which no step starts. The search under model discrepancy has as many again."""
    max_rejection_count: PositiveInt = 32
    """Best candidates that verifiers may reject before the search stops. This bounds their rollouts."""
    max_screened_count: NonNegativeInt = 8
    """Successive best candidates that are verified after each batch of fits."""
    refit_count: int = Field(default=10, ge=2)
    """Best candidates that are fitted again when the segments or the weights change."""
    min_noise_change: PositiveFloat = 0.3
    """The change in the logarithm of a state's noise variance from which the weights are updated."""
    max_path_length: PositiveFloat = 60.0
    """Standard deviations that a state may travel within a segment while ranking: about ten periods."""
    max_steps_factors: tuple[Annotated[int, Field(ge=1, le=100_000)], ...] = (1, 10, 100)
    """Multiples of the solver's step budget that are tried for a stiff proposal."""
    stiff_unexplained_fraction: PositiveFloat = 0.01
    """The budget is raised only for a proposal that leaves less than this fraction of the variance."""
    continuation_count: NonNegativeInt = 3
    """Leading proposals of a batch that are fitted again from short segments if their first fit is poor."""
    poor_fit_fraction: PositiveFloat = 0.1
    """A fit is poor if it leaves more than this fraction of a state's variance."""
    neighbor_margin: NonNegativeFloat = 8.0
    """Nats from the best neighbour, by the linearised problem, within which a neighbour is fitted."""
    max_fits_per_equation: int = Field(default=10, ge=2)
    """Neighbours that are fitted for one equation in one round."""
    max_fits_per_round: PositiveInt = 36
    """The same for all equations together. Each equation still gets at least two."""
    max_combination_count: NonNegativeInt = 3
    """Combinations of the equations' improvements that are fitted in one round."""
    donor_count: NonNegativeInt = 4
    """Best candidates whose equations also seed the beam search in a round."""
    max_transfer_count: NonNegativeInt = 5
    """Neighbours that are fitted which move a term from one equation to another."""
    max_transfer_equation_count: NonNegativeInt = 4
    """Terms are moved only in systems of up to this many equations, since every pair is tried."""
    runner_up_margin: PositiveFloat = 6.0
    """Nats from the best score within which other candidates are revised too."""
    max_runner_up_count: NonNegativeInt = 4
    """Such candidates that are revised, at most."""
    runner_up_budget: NonNegativeInt = 2000
    """Observations times equations that those revisions may cover, so that large problems skip them."""
    max_rival_edit_count: NonNegativeInt = 10
    """Edits with a new term that fit as well, for each equation, that are probed when rivals are sought."""
    max_rival_miss_count: NonNegativeInt = 3
    """Further edits that may fit as well once their nonlinear parameters are fitted, and so are tried."""
    max_rival_fit_count: NonNegativeInt = 3
    """Of all those edits, how many are fitted for each equation. The most disagreeing come first."""
    max_drop_fit_count: NonNegativeInt = 2
    """Ways to drop a term of the selected model that are fitted, after its refinement, before it is final."""
    negligible_data_fit: NonNegativeFloat = 0.5
    """Nats of data fit under which a term, or an input in a term, is dropped whatever the other scores."""
