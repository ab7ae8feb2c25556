"""Process snapshots one block at a time: in a loop for NumPy arrays, on Dask's scheduler for Dask's.

Blocks depend on the shape alone and are added in order, so results do not depend on the scheduler.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from verode.data.fields import Snapshots, is_lazy

_VALUES_PER_BLOCK = 8_000_000
ArrayTuple = tuple[np.ndarray, ...]


def map_blocks(
    function: Callable[..., np.ndarray], stacks: Sequence[Snapshots], *arguments: Any
) -> np.ndarray:
    """`function(block, *arguments)` for every (rows, cells) block, concatenated."""
    if not any(map(is_lazy, stacks)):
        return np.concatenate([function(block, *arguments) for block in _iterate_blocks(stacks)])
    import dask

    return np.concatenate(dask.compute(*_build_tasks(function, stacks, arguments)))


def sum_blocks(
    function: Callable[..., ArrayTuple], stacks: Sequence[Snapshots], *arguments: Any
) -> ArrayTuple:
    """The sums, over all blocks, of the arrays that `function(block, *arguments)` returns."""
    if not any(map(is_lazy, stacks)):
        return reduce(_add_arrays, (function(block, *arguments) for block in _iterate_blocks(stacks)))
    import dask

    return reduce(dask.delayed(_add_arrays), _build_tasks(function, stacks, arguments)).compute()


def _add_arrays(left: ArrayTuple, right: ArrayTuple) -> ArrayTuple:
    return tuple(np.add(a, b, dtype=np.float64) for a, b in zip(left, right, strict=True))


def _count_block_rows(stack: Snapshots) -> int:
    return max(1, _VALUES_PER_BLOCK // int(np.prod(stack.shape[1:])))


def _flatten_block(block: np.ndarray) -> np.ndarray:
    return block.reshape(len(block), -1)


def _iterate_blocks(stacks: Sequence[Snapshots]) -> Iterator[np.ndarray]:
    for stack in stacks:
        for start in range(0, len(stack), _count_block_rows(stack)):
            yield _flatten_block(stack[start : start + _count_block_rows(stack)])


def _build_tasks(
    function: Callable[..., Any], stacks: Sequence[Snapshots], arguments: Sequence[Any]
) -> list[Any]:
    import dask
    import dask.array

    # Wrapped once, so that a cluster receives one copy and not one for each block.
    delayed_arguments = [dask.delayed(value, traverse=False) for value in arguments]
    rechunked = (
        dask.array.asarray(stack).rechunk((_count_block_rows(stack), *stack.shape[1:])) for stack in stacks
    )
    blocks = (block for stack in rechunked for block in stack.to_delayed().ravel())
    return [
        dask.delayed(function)(dask.delayed(_flatten_block)(block), *delayed_arguments) for block in blocks
    ]
