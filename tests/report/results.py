"""Small real results, each made once for the report's, the tracker's and the browser's tests."""

from functools import cache

import numpy as np

import verode
from verode.studies.examples import add_noise, build_van_der_pol, integrate_with_scipy

T = np.linspace(0, 25, 301)
TRUE_EQUATIONS = "x' = v\nv' = 0.5*v - x - 0.5*x**2*v"
LINEAR_EQUATIONS = "x' = v\nv' = -0.3*v - x"
MARKUP_NAMES = ['<img src="a.png" onerror="alert(1)">', r"$\frac{ & {{ 7*7 }} 速度"]


@cache
def simulate_oscillator():
    return add_noise(
        integrate_with_scipy(build_van_der_pol(0.5), [0.3, 0.0], T), 0.01, np.random.default_rng(0)
    )


@cache
def discover_van_der_pol():
    return verode.discover(
        simulate_oscillator(),
        T,
        names=["x", "v"],
        proposers=[],
        equations=[TRUE_EQUATIONS, LINEAR_EQUATIONS],
        rounds=0,
        selection={"requires_rival_search": False},
    )


@cache
def verify_linear_model():
    return verode.verify(LINEAR_EQUATIONS, simulate_oscillator(), T, names=["x", "v"])


@cache
def verify_with_markup_names():
    return verode.verify("x_1 | 0.5*x_1 - x_0 - 0.5*x_0**2*x_1", simulate_oscillator(), T, names=MARKUP_NAMES)


@cache
def verify_ambiguous_rotation():
    """On one circle, a rotation cannot be told from one whose rate depends on the radius."""
    rivals = ["x' = v\nv' = -x", "x' = v\nv' = -x**3 - x*v**2"]
    return verode.verify(rivals, np.c_[np.sin(T), np.cos(T)], T, names=["x", "v"])


def make_wave(t, *grid):
    """(samples, *grid): a wave that travels along the first axis."""
    first, *others = np.meshgrid(*(np.linspace(0, 1, size) for size in grid), indexing="ij")
    envelope = np.prod([np.sin(np.pi * axis) + 0.1 for axis in others], axis=0)
    return np.array([np.sin(4 * np.pi * first - 2 * time) * envelope for time in t])


@cache
def discover_wave_field(*grid):
    snapshots = make_wave(T, *grid)
    snapshots[:, 3:5] = np.nan
    return verode.discover_field(snapshots, T, proposers=["search"], rounds=0)
