"""Decode equations by following the network's probabilities from one set of terms to the next.

An action adds a term, drops one or stops, so the sets form an absorbing Markov chain, in which all paths to
a set add up. Each round fits the unvisited sets that receive the most probability.
"""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from verode.arrays import Floats
from verode.backbone.features import Tokeniser, Tokens
from verode.backbone.subset_fit import PartialEquation, SubsetFit, SubsetFitter
from verode.terms.fitting.regression import TermRegression

# From fitted sets and their tokens to the logits of their actions, (sets, TOKEN_COUNT).
Policy = Callable[[list[SubsetFit], Tokens], Floats]

_MAX_ROUND_COUNT = 14
# After this multiple of `beam` sets, decoding follows only those that could still become the most probable.
_SETS_PER_BEAM = 5
# A set is fitted only if it receives this fraction of what the best unvisited set does.
_MIN_INFLOW_FRACTION = 0.01
# Each step keeps this fraction of its probability, so that a cycle of adding and dropping converges.
_DISCOUNT = 0.97
_MIN_TRANSITION_PROBABILITY = 1e-4


class DecodedEquation(NamedTuple):
    log_probability: float
    terms: PartialEquation


class _Transition(NamedTuple):
    """`column` is the regression's column that the action adds, if it adds one."""

    probability: float
    column: int


class _ChainState(NamedTuple):
    """A fitted set. Sets are identified by the bit masks of their groups, as in the keys of `transitions`."""

    terms: PartialEquation
    stop_probability: float
    transitions: dict[int, _Transition]


def decode_equations(regression: TermRegression, policy: Policy, beam: int) -> list[DecodedEquation]:
    """Every set that was fitted, the most probable first. A round fits at most `beam` sets."""
    fitter, tokeniser = SubsetFitter(regression), Tokeniser(regression)
    batch = [{int(regression.groups[column]): regression.get_term(column) for column in regression.required}]
    chain: dict[int, _ChainState] = {}
    for _ in range(_MAX_ROUND_COUNT):
        with np.errstate(all="ignore"):
            fits = [fitter.fit_terms(terms) for terms in batch]
            tokens = tokeniser.build_tokens(fits)
        chain |= _build_states(fits, tokens, softmax(policy(fits, tokens), axis=1))
        visit_counts = _compute_expected_visits(chain)
        probabilities = visit_counts * [state.stop_probability for state in chain.values()]
        min_inflow = probabilities.max() / 3 if len(chain) >= _SETS_PER_BEAM * beam else 0.0
        batch = _select_frontier(regression, chain, visit_counts, beam, min_inflow)
        if not batch:
            break
    log_probabilities = np.log(probabilities + 1e-300).tolist()
    decoded = map(DecodedEquation, log_probabilities, (state.terms for state in chain.values()))
    return sorted(decoded, key=lambda equation: -equation.log_probability)


def _build_states(fits: list[SubsetFit], tokens: Tokens, probabilities: Floats) -> dict[int, _ChainState]:
    states = {}
    for fit, action_probabilities, groups, columns in zip(
        fits, probabilities.tolist(), tokens.groups.tolist(), tokens.columns.tolist(), strict=True
    ):
        mask = sum(1 << group for group in fit.terms)
        edits = zip(action_probabilities[1:], groups[1:], columns[1:], strict=True)
        transitions = {
            mask ^ (1 << group): _Transition(probability, column)
            for probability, group, column in edits
            if probability > _MIN_TRANSITION_PROBABILITY
        }
        states[mask] = _ChainState(fit.terms, action_probabilities[0], transitions)
    return states


def _compute_expected_visits(chain: dict[int, _ChainState]) -> Floats:
    """(sets,): how often a random walk from the first set is expected to reach each."""
    indices = {mask: index for index, mask in enumerate(chain)}
    matrix = np.eye(len(chain))
    for index, state in enumerate(chain.values()):
        for mask in state.transitions.keys() & indices.keys():
            matrix[indices[mask], index] -= _DISCOUNT * state.transitions[mask].probability
    return np.linalg.solve(matrix, np.eye(len(chain), 1))[:, 0].clip(0)


def _select_frontier(
    regression: TermRegression,
    chain: dict[int, _ChainState],
    visit_counts: Floats,
    beam: int,
    min_inflow: float,
) -> list[PartialEquation]:
    """The unvisited sets of highest inflow. Each takes its nonlinear parameters from its main source."""
    inflows: dict[int, float] = {}
    main_sources: dict[int, tuple[float, int]] = {}
    for (source, state), visit_count in zip(chain.items(), visit_counts.tolist(), strict=True):
        for mask, (probability, _) in state.transitions.items():
            if mask not in chain:
                flow = visit_count * probability
                inflows[mask] = inflows.get(mask, 0.0) + flow
                main_sources[mask] = max(main_sources.get(mask, (-1.0, 0)), (flow, source))
    min_inflow = max(min_inflow, _MIN_INFLOW_FRACTION * max(inflows.values(), default=0.0))
    eligible = [mask for mask, inflow in inflows.items() if inflow > min_inflow]
    batch = []
    for mask in heapq.nlargest(beam, eligible, key=inflows.__getitem__):
        _, source = main_sources[mask]
        terms = dict(chain[source].terms)
        edited_group = (mask ^ source).bit_length() - 1
        if terms.pop(edited_group, None) is None:
            terms[edited_group] = regression.get_term(chain[source].transitions[mask].column)
        batch.append(terms)
    return batch
