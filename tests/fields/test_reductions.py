"""Ordinary mistakes in an external reduction are named before the discovery starts."""

from dataclasses import dataclass

import numpy as np
import pytest

import verode

T = np.linspace(0, 10, 60)
WAVE = np.sin(np.linspace(0, 6, 8) - T[:, None])
METHODS = {
    "fit": classmethod(lambda cls, fields: cls((0, 2))),
    "compress": lambda self, snapshots, parameters: snapshots[:, list(self.cells)],
    "decompress": lambda self, coordinates, parameters: np.tile(coordinates, 4),
}


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"fit": lambda cls, fields: cls((0, 2))}, "must be a classmethod"),
        ({"fit": classmethod(lambda cls, fields, rank: None)}, "defaults for any options"),
        ({"fit": classmethod(lambda cls, fields: cls({"a": np.ones(2)}))}, "Cannot store"),
        ({"compress": lambda self, snapshots: snapshots}, r"must take \(values, parameters\)"),
        ({"compress": lambda self, snapshots, _: np.array([s[self.cells] for s in snapshots])}, "as a tuple"),
        (
            {"compress": lambda self, snapshots, _: 1j * snapshots},
            "real. For 3 snapshots it returned complex",
        ),
        ({"decompress": lambda self, coordinates, _: None}, r"shape \(3, 8\), not \(\)"),
        ({"decompress": lambda self, coordinates, _: np.tile(coordinates, 4).T}, r"not \(8, 3\)"),
    ],
)
def test_a_mistake_is_named(methods, message):
    members = {"kind": "mistaken", "__module__": __name__, "__annotations__": {"cells": tuple}}
    reduction_class = dataclass(frozen=True)(
        type("Mistaken", (verode.Reduction,), members | METHODS | methods)
    )
    with pytest.raises(verode.InputError, match=message):
        verode.discover_field(WAVE, T, reduction=reduction_class)
