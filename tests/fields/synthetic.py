"""Fields with known dynamics. Each returns snapshots (samples, *grid) at the times t."""

import numpy as np
from scipy.integrate import solve_ivp

from verode.studies.field_discovery.synthetic import X, Y, embed_series


def make_pulse(t, speed=0.9, width=0.15):
    x = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    return np.exp((np.cos(x - speed * t[:, None]) - 1) / width)


def solve_ode(evaluate_rhs, start, t):
    return solve_ivp(
        lambda _, x: evaluate_rhs(*x), (t[0], t[-1]), start, "DOP853", t, rtol=1e-10, atol=1e-12
    ).y


def make_hopf_field(t, start=(0.05, 0.0), growth=0.2):
    def evaluate_rhs(x, y):
        rate = growth - 0.2 * (x * x + y * y) + 1j * (1.5 + 0.3 * (x * x + y * y))
        return [(rate * (x + 1j * y)).real, (rate * (x + 1j * y)).imag]

    x, y = solve_ode(evaluate_rhs, start, t)
    return embed_series(1 + 0 * t, x, y, 0.6 * (x * x + y * y), 0.4 * (x * x - y * y), 0.8 * x * y)


def make_van_der_pol_field(t, start=(0.3, 0.0), mu=1.0):
    x, v = solve_ode(lambda x, v: [v, mu * (1 - x * x) * v - x], start, t)
    return embed_series(x, v, 0.15 * x * x, 0.1 * x * v)


def make_lorenz_field(t, start=(-8.0, 7.0, 27.0)):
    x, y, z = solve_ode(lambda x, y, z: [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], start, t)
    return embed_series(x, y, z, 0.02 * x * y)


def make_wave(t, c):
    """Its speed, wavelength, amplitude and mean all follow the parameter c."""
    phase = (1 + 0.15 * c) * X - (2 - 1 / c) * t[:, None, None]
    return np.exp(-(Y**2)) * (0.2 * c + np.sqrt(c) * np.cos(phase) + 0.3 * Y * np.sin(2 * phase))
