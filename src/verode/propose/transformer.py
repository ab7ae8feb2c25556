"""The bundled transformer, as a selector of one equation's terms."""

import hashlib
import os
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from verode.arrays import Floats
from verode.backbone.decoding import decode_equations
from verode.backbone.features import Tokens
from verode.backbone.subset_fit import SubsetFit
from verode.terms.fitting.regression import ScoredEquation, TermRegression
from verode.terms.fitting.variable_projection import fit_variable_projection

if TYPE_CHECKING:
    from verode.backbone.network import Network

WEIGHTS_PATH = Path(__file__).parents[1] / "backbone" / "weights.safetensors"


class Transformer:
    """A TermSelector that decodes with the network.

    Args:
        beam: the most sets that a round of decoding fits, and the most equations that are returned.
        temperature: the scale of the Gumbel noise on each action's logit.
        weights: the path of the weights' file.
    """

    name = "transformer"

    def __init__(
        self, beam: int = 20, temperature: float = 0.0, weights: str | os.PathLike[str] = WEIGHTS_PATH
    ) -> None:
        self._beam, self._temperature, self._weights_path = beam, temperature, Path(weights)

    @property
    def backbone(self) -> str:
        return f"verode transformer {self._digest[:12]}"

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(self._weights_path.read_bytes()).hexdigest()

    def select_equations(self, regression: TermRegression, rng: np.random.Generator) -> list[ScoredEquation]:
        """The most probable equations first, each scored by minus its log probability."""
        network = _load_network(self._weights_path, self._digest)

        def compute_logits(_: list[SubsetFit], tokens: Tokens) -> Floats:
            logits = network.compute_logits(tokens)
            return logits + self._temperature * rng.gumbel(size=logits.shape) if self._temperature else logits

        equations = []
        for log_probability, terms in decode_equations(regression, compute_logits, self._beam):
            fitted = fit_variable_projection(regression, list(terms.values()))
            if np.isfinite(fitted.score):
                equations.append(ScoredEquation(-log_probability, fitted.equation))
            if len(equations) == self._beam:
                break
        return equations


@lru_cache(maxsize=2)
def _load_network(path: Path, digest: str) -> "Network":
    """Loading takes a twentieth of a small discovery. `digest` keeps a replaced file out of the cache."""
    from verode.backbone.network import Network

    return Network.from_file(path)
