"""Training samples: the sets that decoding visits on synthetic equations, each with its correct actions."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy.special import log_softmax

from verode.arrays import Flags, Floats
from verode.backbone.decoding import decode_equations
from verode.backbone.features import Tokens
from verode.backbone.network import Network
from verode.backbone.subset_fit import SubsetFit
from verode.backbone.synthetic import Example, get_term_key

# "features": (sets, TOKEN_COUNT, FEATURE_COUNT), in half precision. "allowed", and "right" for the correct
# actions: (sets, TOKEN_COUNT). An interrupted training stores these keys.
TrainingSamples = dict[str, torch.Tensor]

_BEAM, _TEMPERATURE = 3, 0.5
# Hard equations visit the most sets, and would otherwise dominate the samples.
_MAX_SETS_PER_EQUATION = 14


def collect_samples(
    examples: Iterable[Example], network: Network, guided_fraction: float, rng: np.random.Generator
) -> TrainingSamples:
    """Decode with `network`, so that the samples hold its own errors.

    In `guided_fraction` of the equations, the correct actions get extra probability.
    """
    parts = [_decode_example(example, network, rng.random() < guided_fraction, rng) for example in examples]
    tensors = (torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*parts, strict=True))
    return dict(zip(("features", "allowed", "right"), tensors, strict=True))


def _label_actions(example: Example, fit: SubsetFit, columns: list[int]) -> Flags:
    """(TOKEN_COUNT,): it is correct to stop at the true set, to drop a false term, and to add a true one."""
    true_keys = set(map(get_term_key, example.truth.terms))
    current_keys = [get_term_key(term) for term in fit.terms.values()]
    added_terms = map(example.regression.get_term, columns[1 + len(current_keys) :])
    return np.array(
        [
            set(current_keys) == true_keys,
            *(key not in true_keys for key in current_keys),
            *(get_term_key(term) in true_keys for term in added_terms),
        ]
    )


def _decode_example(
    example: Example, network: Network, is_guided: bool, rng: np.random.Generator
) -> list[np.ndarray]:
    """The features, allowed actions and correct actions of some sets that have a correct action."""
    batches = []

    def compute_logits(fits: list[SubsetFit], tokens: Tokens) -> Floats:
        rows = zip(fits, tokens.columns.tolist(), strict=True)
        is_correct = np.array([_label_actions(example, *row) for row in rows]) & tokens.allowed
        batches.append((tokens.features.astype(np.float16), tokens.allowed, is_correct))
        noise = _TEMPERATURE * rng.gumbel(size=is_correct.shape)
        logits = log_softmax(network.compute_logits(tokens) + noise, axis=1)
        if not is_guided:
            return logits
        return np.logaddexp(logits, np.where(is_correct, -rng.exponential(size=is_correct.shape), -np.inf))

    decode_equations(example.regression, compute_logits, _BEAM)
    features, allowed, correct = (np.concatenate(arrays) for arrays in zip(*batches, strict=True))
    kept = rng.permutation(np.flatnonzero(correct.any(axis=1)))[:_MAX_SETS_PER_EQUATION]
    return [features[kept], allowed[kept], correct[kept]]
