"""A candidate's score, by component."""

import math
from typing import NamedTuple


class Score(NamedTuple):
    """Penalties in nats, of which the lowest `total` ranks first.

    Attributes:
        data_fit: the deviance of the residuals. Where candidates are not fitted, it is the rollout loss.
        structure: the negative log prior of the terms.
        constants: Occam's factor for the fitted constants.
        implausibility: for blow-up, negative amounts and cancelling terms. Only contenders are charged it.
        rejection: for failing a verifier while it ranked first.
    """

    data_fit: float
    structure: float = 0.0
    constants: float = 0.0
    implausibility: float = 0.0
    rejection: float = 0.0

    @property
    def total(self) -> float:
        return self.data_fit + (self.structure + self.constants) + self.rejection + self.implausibility


# Of a candidate that diverged, or was last fitted on other segments or weights than the ranked ones.
UNRANKED = Score(math.inf)
