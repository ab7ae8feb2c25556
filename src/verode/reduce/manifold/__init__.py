"""A few coordinates that govern a field, with its other POD modes as functions of them.

Oscillatory coordinates come first, in pairs, and each pair is read as one complex number. Single coordinates
follow. `states` in an array shape is the number of coordinates.
"""

from verode.reduce.manifold.reduction import Manifold

__all__ = ["Manifold"]
