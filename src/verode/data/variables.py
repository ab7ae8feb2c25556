"""Look up the variables of the data by name, and stack their values."""

import numpy as np

from verode.arrays import Floats
from verode.data.trajectories import Run, Trajectories
from verode.errors import InputError


def find_state_index(data: Trajectories, name: str | int, option: str) -> int:
    """Find the state with this symbol, label or index. `option` names the argument in an error message."""
    return find_symbol_index(data.symbols.states, data, name, option)


def find_symbol_index(symbols: tuple[str, ...], data: Trajectories, name: str | int, option: str) -> int:
    """As `find_state_index`, among `symbols`."""
    for index, symbol in enumerate(symbols):
        if name in (index, symbol, data.labels.get(symbol)):
            return index
    raise InputError(f"{option} names {name!r}, which is not one of {', '.join(symbols)}.")


def stack_variables(run: Run) -> Floats:
    """(samples, states + parameters + inputs), as `evaluate` takes them."""
    return np.hstack([run.x, np.tile(run.parameters, (len(run), 1)), run.inputs])
