"""The settings of the term library, its prior, and the selection of terms by regression."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from verode.settings_group import SettingsGroup


class LibrarySettings(SettingsGroup):
    """Which terms are offered, at what prior cost, and how they are searched: the group `library`.

    The bundled transformer was trained with the defaults.
    """

    degree_weights: tuple[PositiveFloat, ...] = Field(
        default=(0.3, 1.3, 0.7, 0.22, 0.012, 0.012), min_length=6, max_length=6
    )
    """Monomials of degree 0 to 5 that a typical equation holds. Those of one degree divide its weight."""
    own_state_weight: PositiveFloat = 2.5
    """How many times more often an equation's own state appears in it than another variable does."""
    linear_parameter_odds: PositiveFloat = 0.5
    """The odds that a term is multiplied by a parameter, relative to the term alone."""
    nonlinear_parameter_odds: PositiveFloat = 0.04
    """The same for a parameter's square or inverse, or for the product of two parameters."""
    max_quintic_variable_count: NonNegativeInt = 2
    """Variables up to which monomials go to degree 5. With more they go to 3, unless `max_degree` is set."""
    max_monomial_count: PositiveInt = 460
    """Monomials up to a degree above 2 beyond which its cross terms are dropped: cubics past 12 variables."""
    max_dense_variable_count: NonNegativeInt = 6
    """Variables beyond which a non-polynomial term in several of them must hold the equation's own state."""
    max_column_count: PositiveInt = 3000
    """Columns of one equation's regression, one for each term and starting value. The rarest are cut."""
    max_matrix_entry_count: PositiveInt = 4_000_000
    """Rows times columns of that regression, which bounds its memory. Neither limit cuts a user's term."""
    max_polynomial_term_count: PositiveInt = 60
    """Monomials, up to degree 3, that the quick polynomial-only regressions of a round offer."""

    reuse_cost: NonNegativeFloat = 2.0
    """Nats, at most, for a term that another equation holds: what leaves one state often enters another."""
    reused_kind_weight: PositiveFloat = 0.3
    """The weight, at least, of a family or degree that the system already uses, since rare kinds recur."""
    length_penalty: NonNegativeFloat = 0.25
    """Nats for each pair of terms in an equation: long equations are rarer than their terms' odds imply."""
    kinematic_discount: NonNegativeFloat = 2.0
    """Nats off an equation such as x' = v, since second-order laws are common."""
    unlisted_term_cost: NonNegativeFloat = 10.0
    """Nats for a term that the library does not offer for its equation."""
    zero_run_cost: NonNegativeFloat = 10.0
    """Nats more for a term that is not zero on a run in which its equation's state stays exactly zero.

    Only an exact cancellation by other terms could keep the state there.
    """

    max_term_count: int = Field(default=10, ge=1, le=24)
    """Terms in one equation. The transformer needs one of its 32 tokens for each."""
    beam_width: int = Field(default=40, ge=4, le=10_000)
    """Sets of terms of each size that the beam search keeps by their score."""
    beam_tempering: PositiveFloat = 0.1
    """Further sets are kept with the fit, or the prior, scaled by this factor: a true subset may lack one."""
    stop_margin: NonNegativeFloat = 6.0
    """Nats above the best score from which the beam search tries no larger sets."""
    progress_residual_ratio: PositiveFloat = 0.7
    """Whatever the scores, it goes on while a term cuts the residual sum of squares by this factor..."""
    progress_noise_ratio: PositiveFloat = 10.0
    """...and that stays above this multiple of the noise's. Among many variables only the last term pays."""
    max_elimination_column_count: NonNegativeInt = 130
    """Monomials from which backward elimination may start. Its time is cubic in this number."""
    max_equation_count: PositiveInt = 20
    """Equations that a search returns for one state."""
    restart_count: NonNegativeInt = 3
    """Best equations of the first pass that seed the second, besides the best of each size."""
    nonlinear_fit_count: NonNegativeInt = 4
    """Sets of each size whose nonlinear parameters are fitted, since a grid can misrank the true set."""
    nonlinear_iteration_count: NonNegativeInt = 8
    """Gauss-Newton iterations of such a fit, at most."""
    min_score_gain: NonNegativeFloat = 0.1
    """Nats that another iteration, or another start of the same terms, must promise."""

    term_noise_factor: NonNegativeFloat = 4.0
    """A term's relative error variance in the integral form, as a multiple of that of the states."""
    midpoint_noise_factor: NonNegativeFloat = 0.3
    """A midpoint's error variance there, as a multiple of the squared difference between two splines."""
