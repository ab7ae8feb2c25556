"""Right-hand sides for SciPy, and a way to compare found equations with them."""

import numpy as np
import sympy


def build_van_der_pol(mu):
    return lambda t, x: [x[1], mu * (1 - x[0] ** 2) * x[1] - x[0]]


def compute_predator_prey_rates(t, x):
    return [1.3 * x[0] - 0.7 * x[0] * x[1], 0.4 * x[0] * x[1] - 0.9 * x[1]]


def compute_lorenz_rates(t, x):
    return [10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]]


def evaluate_model(model, points):
    """(points, states), from the SymPy form of the equations."""
    rhs = sympy.lambdify([sympy.symbols(list(model.states))], list(model.equations.values()))
    return np.array([rhs(point) for point in points])


def get_terms(model):
    return [model.system.format_terms(state) for state in model.states]
