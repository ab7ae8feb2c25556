"""Proposals from ODEFormer (d'Ascoli et al., 2024), through the `odeformer` package's own model."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import sympy
import torch

from verode.arrays import Floats
from verode.backbone.network import limit_to_one_thread
from verode.candidates.proposal import Proposal
from verode.data.trajectories import Run
from verode.data.windows import cut_windows, select_evenly_spaced_indices
from verode.equations import parse_system
from verode.equations.symbols import Symbols
from verode.errors import InputError
from verode.propose.odeformer_checkpoint import Checkpoint, get_cached_checkpoint_path, load_checkpoint
from verode.propose.odeformer_trees import to_expression
from verode.propose.problem import DiscoveryProblem

# What the released model was trained on.
MAX_VARIABLE_COUNT = 6
MAX_SAMPLE_COUNT = 200
FIRST_TIME, LAST_TIME = 1.0, 10.0
DEFAULT_TEMPERATURE = 0.1  # in place of 0, at which every sample would be the same
MAX_RUN_COUNT = 8
MAX_CROSSING_COUNT = 12  # of its mean by a state of a downsampled run; more would be aliased
_DECODING_LOCK = threading.Lock()


class OdeFormer:
    """A Proposer that samples systems from each of up to eight runs.

    Args:
        checkpoint: the path of a trusted checkpoint. By default, the one that was fetched.
        beam: how many systems are sampled for each run.
        temperature: of the sampling. 0 stands for 0.1.
    """

    name = "odeformer"

    def __init__(self, checkpoint: str | None = None, beam: int = 20, temperature: float = 0.1) -> None:
        self._path = Path(checkpoint).expanduser() if checkpoint else get_cached_checkpoint_path()
        self._beam, self._temperature = beam, temperature

    @property
    def backbone(self) -> str:
        return f"ODEFormer, checkpoint SHA-256 {self._checkpoint.digest}"

    def propose(self, problem: DiscoveryProblem, rng: np.random.Generator) -> list[Proposal]:
        data = problem.reference_data
        names = data.symbols.variables
        _check_variable_count(names, MAX_VARIABLE_COUNT)
        _check_variable_count(names, self._checkpoint.model.env.params.max_dimension)
        runs = [data.runs[i] for i in select_evenly_spaced_indices(len(data.runs), MAX_RUN_COUNT)]
        windows = cut_windows(data.with_runs(runs), len(runs), max(3, *map(len, runs)))
        return [
            proposal
            for run in windows
            for proposal in self._propose_for_run(_downsample_run(run), data.symbols, rng)
        ]

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return load_checkpoint(self._path)

    def _propose_for_run(self, run: Run, symbols: Symbols, rng: np.random.Generator) -> Iterator[Proposal]:
        """The model sees time on [1, 10] and each variable over its first sample; both are undone here."""
        values = np.column_stack([run.x, np.tile(run.parameters, (len(run), 1)), run.inputs])
        scales = _compute_scales(values)
        time_scale = (LAST_TIME - FIRST_TIME) / run.duration
        times = FIRST_TIME + time_scale * (run.t - run.t[0])
        points = [[times[i], values[i] / scales] for i in rng.permutation(len(run))]
        variables = {
            f"x_{i}": sympy.Symbol(name, real=True) / scales[i] for i, name in enumerate(symbols.variables)
        }
        state_count = len(symbols.states)
        first_input = state_count + len(symbols.parameters)
        for tree in self._decode_trees(points, int(rng.integers(2**63))):
            if len(tree.nodes) != len(variables):
                continue
            with suppress(ValueError):  # a failed decode, as the model's own malformed ones are
                rates = [
                    sympy.Float(time_scale * scale) * to_expression(node, variables)
                    for node, scale in zip(tree.nodes[:first_input], scales, strict=False)
                ]
                system = parse_system(dict(zip(symbols.states, map(str, rates), strict=False)), symbols)
                has_varying_parameters = not all(rate.is_zero for rate in rates[state_count:])
                yield Proposal(system, self.name, has_varying_parameters=has_varying_parameters)

    def _decode_trees(self, points: list[list[Any]], seed: int) -> list[Any]:
        model = self._checkpoint.model
        with _isolate_torch_state(), _SeededSampling(seed):
            model.beam_type, model.beam_size = "sampling", self._beam
            model.beam_temperature = self._temperature or DEFAULT_TEMPERATURE
            return model([points])[0]


class _SeededSampling(torch.overrides.TorchFunctionMode):
    """Patches two calls of the package's decoder, in this thread only.

    It seeds torch with 0 before every draw, whatever the user's seed, so draws get a generator of their own.
    It ends an overlong sequence through a byte mask, which torch no longer accepts.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is torch.multinomial:
            return func(*args, **(kwargs or {}), generator=self._generator)
        return (torch.Tensor.bool if func is torch.Tensor.byte else func)(*args, **(kwargs or {}))


@contextmanager
def _isolate_torch_state() -> Iterator[None]:
    """Leave torch's global generator as it was, and use one thread, since sums differ with their number."""
    with _DECODING_LOCK, torch.random.fork_rng(devices=[]), limit_to_one_thread():
        yield


def _check_variable_count(names: Sequence[str], max_count: int) -> None:
    if len(names) > max_count:
        raise InputError(
            f"ODEFormer takes at most {max_count} variables, counting parameters and inputs, and the data "
            f"has {len(names)}. Choose some (--states), or use --proposers transformer,search."
        )


def _compute_scales(values: Floats) -> Floats:
    """Each variable's first sample. One that starts at zero has its maximum instead, so units cancel."""
    magnitudes = np.abs(values).max(axis=0)
    starts_at_zero = np.abs(values[0]) <= 1e-9 * magnitudes
    return np.where(starts_at_zero, np.where(magnitudes > 0, magnitudes, 1.0), values[0])


def _downsample_run(run: Run) -> Run:
    """At most MAX_SAMPLE_COUNT samples, from the first few oscillations of a long run."""
    end = len(run)
    for column in (run.x - run.x.mean(axis=0)).T:
        # Crossings of a band about the mean, which noise alone does not cross.
        outside = np.flatnonzero(np.abs(column) > column.std() / 2)
        crossings = outside[1:][np.diff(column[outside] > 0)]
        end = min(end, crossings[MAX_CROSSING_COUNT]) if len(crossings) > MAX_CROSSING_COUNT else end
    return run[select_evenly_spaced_indices(min(len(run), max(end, MAX_SAMPLE_COUNT)), MAX_SAMPLE_COUNT)]
