"""The peers, each tuned on the record it is given: the best of several settings by rollout."""

import itertools
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import sympy
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import least_squares
from scipy.signal import savgol_filter

from benchmarks.accuracy.scoring import as_function, compute_r2, create_state_symbols, solve_ode
from verode.arrays import Floats

PENALTY_PER_TERM = 0.002
STLSQ_THRESHOLDS = (0.01, 0.03, 0.1, 0.3)
OPERON_EVALUATIONS = 100_000
Equations = list[sympy.Expr]


def run_pysindy(x: Floats, t: Floats, seed: int) -> Equations:
    """4 libraries x 2 derivatives x 4 STLSQ thresholds: the best such grid tried on the development suite."""
    from pysindy import STLSQ, FiniteDifference, FourierLibrary, PolynomialLibrary, SmoothedFiniteDifference

    libraries = [PolynomialLibrary(degree) for degree in (1, 2, 3)]
    libraries.append(PolynomialLibrary(1) + FourierLibrary())
    methods = (FiniteDifference(order=4), SmoothedFiniteDifference())
    estimates = [(method(x, t), method.smoothed_x_) for method in methods]
    candidates = []
    for library, (derivative, smoothed) in itertools.product(libraries, estimates):
        features = np.asarray(library.fit_transform(smoothed))
        terms = [sympy.sympify(name.replace(" ", "*")) for name in library.get_feature_names()]
        evaluate_terms = sympy.lambdify([create_state_symbols(x.shape[1])], terms, "numpy", docstring_limit=0)
        for threshold in STLSQ_THRESHOLDS:
            with warnings.catch_warnings(action="ignore"):
                weights = np.asarray(STLSQ(threshold=threshold, alpha=1e-5).fit(features, derivative).coef_)
            cost = _compute_cost(
                lambda x, _, w=weights, f=evaluate_terms: w @ f(x),
                np.count_nonzero(weights),
                smoothed[0],
                x,
                t,
            )
            candidates.append((cost, weights, terms))
    _, weights, terms = min(candidates, key=lambda candidate: candidate[0])
    return [sympy.Add(*(w * term for w, term in zip(row, terms, strict=True) if w)) for row in weights]


def run_operon(x: Floats, t: Floats, seed: int) -> Equations:
    """One genetic search for each equation and each of two smoothings."""
    candidates = []
    for smoothed, derivatives in _estimate_derivatives(x, t):
        equations = [_search_operon_equation(smoothed, derivative, seed) for derivative in derivatives.T]
        term_count = sum(len(sympy.Add.make_args(equation)) for equation in equations)
        candidates.append((_compute_cost(as_function(equations), term_count, smoothed[0], x, t), equations))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def fit_true_structure(truth: Equations, x: Floats, t: Floats) -> Equations:
    """The true structure, with its constants and start fitted by rollout, beginning at the true values."""
    values: list[float] = []
    constants: list[sympy.Dummy] = []

    def parametrise(node: sympy.Expr) -> sympy.Expr:
        if node.is_Number:
            values.append(float(node))
            constants.append(sympy.Dummy())
            return constants[-1]
        if node.is_Pow and node.exp.is_Number and float(2 * node.exp).is_integer():
            return parametrise(node.base) ** node.exp
        return node.func(*map(parametrise, node.args)) if node.args else node

    parametrised = [parametrise(equation) for equation in truth]
    rhs = sympy.lambdify([create_state_symbols(len(truth)), constants], parametrised, "numpy")
    scale = np.abs(x) + 0.1 * x.std(axis=0) + 1e-12

    def compute_residuals(unknowns: Floats) -> Floats:
        fitted, start = np.split(unknowns, [len(values)])
        forecast = solve_ode(lambda x, _: rhs(x, fitted), start, t, rtol=1e-9)
        return np.nan_to_num((forecast - x) / scale, nan=1e3).clip(-1e3, 1e3).ravel()

    fit = least_squares(compute_residuals, [*values, *x[0]], diff_step=1e-6, x_scale="jac", max_nfev=30)
    return [
        form.xreplace(dict(zip(constants, map(sympy.Float, fit.x), strict=False))) for form in parametrised
    ]


PEERS = {"pysindy": run_pysindy, "operon": run_operon}


def _compute_cost(rhs: Callable, term_count: int, start: Floats, x: Floats, t: Floats) -> float:
    return (
        1 - compute_r2(x, solve_ode(rhs, start, t, rtol=1e-5, max_steps=200)) + PENALTY_PER_TERM * term_count
    )


def _estimate_derivatives(x: Floats, t: Floats) -> Iterator[tuple[Floats, Floats]]:
    """(states, derivatives): a cross-validated spline, then a Savitzky-Golay filter on uniform times."""
    spline = make_smoothing_spline(t, x)
    yield spline(t), spline.derivative()(t)
    uniform_times, step = np.linspace(t[0], t[-1], len(t), retstep=True)
    resampled = np.column_stack([np.interp(uniform_times, t, column) for column in x.T])
    yield tuple(savgol_filter(resampled, 15, 3, deriv=order, delta=step, axis=0) for order in (0, 1))


def _search_operon_equation(x: Floats, derivative: Floats, seed: int) -> sympy.Expr:
    from pyoperon.sklearn import SymbolicRegressor

    regressor = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,square,constant,variable",
        objectives=["r2", "length"],
        max_length=20,
        max_evaluations=OPERON_EVALUATIONS,
        population_size=500,
        pool_size=500,
        optimizer_iterations=5,
        model_selection_criterion="bayesian_information_criterion",
        n_threads=1,
        random_state=seed,
    ).fit(np.asfortranarray(x), np.ascontiguousarray(derivative))
    names = [symbol.name for symbol in create_state_symbols(x.shape[1])]
    return sympy.sympify(regressor.get_model_string(regressor.model_, 12, names))
