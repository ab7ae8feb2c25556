from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser
from scipy.integrate import solve_ivp

from verode import limits
from verode.equations import Symbols, make_safe_symbols, parse_expression, parse_system
from verode.equations.export import to_latex, to_mathml, to_python
from verode.rollout import evaluate_system, integrate_system

PLANE = Symbols(("x", "v"))
expressions = st.recursive(
    st.sampled_from(["x", "v", "0.7", "-1.25", "3e-7", "2"]),
    lambda part: st.one_of(
        st.builds("({}) {} ({})".format, part, st.sampled_from("+-*/"), part),
        st.builds("({})**{}".format, part, st.sampled_from(["2", "-1", "0.5"])),
        st.builds("{}({})".format, st.sampled_from(["-", "sin", "cos", "tanh", "sqrt", "abs", "log"]), part),
    ),
    max_leaves=6,
)


def compile_rhs(system):
    namespace = {}
    exec(to_python(system), namespace)
    return namespace["rhs"]


@given(expressions)
def test_the_python_function_agrees_with_the_engine(text):
    system = parse_system({"x": f"x*({text.replace('(', '(x + ')})", "v": "v"}, PLANE)
    point = [0.37, 1.9]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            compile_rhs(system)(0.0, point), evaluate_system(system, [point])[0], rtol=1e-7
        )


def test_scipy_integrates_the_python_function_with_its_parameters():
    system = parse_system("x' = v\nv' = mu*(1 - x^2)*v - 1.2345678901234*x", Symbols(("x", "v"), ("mu",)))
    t = np.linspace(0, 5, 30)
    scipy_states = solve_ivp(
        compile_rhs(system), (0, 5), [1, 0], t_eval=t, args=(1.5,), rtol=1e-11, atol=1e-11
    ).y.T
    np.testing.assert_allclose(
        scipy_states, integrate_system(system, [1, 0], t, parameters=[1.5], rtol=1e-10)[0], atol=1e-7
    )


def test_reserved_and_invalid_names_stay_variables():
    labels = ["t", "state", "float", "np", "lambda", "x'); import os #", "sin"]
    *states, parameter, signal = make_safe_symbols(labels)
    sides = {state: f"{i + 1}*{state} + {parameter}*sin({signal})" for i, state in enumerate(states)}
    system = parse_system(sides, Symbols(tuple(states), (parameter,), (signal,)))
    rates = compile_rhs(system)(2.0, np.ones(5), 3.0, lambda time: 0.5 * time)
    np.testing.assert_allclose(rates, np.arange(1, 6) + 3 * np.sin(1.0))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1*x - 0.30000000000000004*v", "0.1*x - 0.30000000000000004*v"),
        ("v*x*2 - (v - x) + x/(2*v)", "v*x*2.0 - (v - x) + x/(2.0*v)"),
        ("exp(x)/(1 + exp(x))*exp(v)", "(np.exp(x)/(1.0 + np.exp(x)))*np.exp(v)"),
        ("abs(x)**-1 + sqrt(v*v)", "np.abs(x)**(-1.0) + np.sqrt(v*v)"),
    ],
)
def test_python_keeps_the_order_of_operations_and_every_digit(text, expected):
    assert f"        {expected}," in to_python(parse_system({"x": text, "v": "v"}, PLANE)).splitlines()


def format_latex_side(system):
    """The first right-hand side, on one line."""
    first_equation = to_latex(system).replace("\\\\\n&\\quad {}", "").splitlines()[1]
    return first_equation.partition("&= ")[2].removesuffix(r" \\")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-9.81*sin(theta) - 0.25*omega", r"- 9.81\,\sin{\left(\theta \right)} - 0.25\,\omega"),
        ("1.23456789e-07*x1**2", r"1.23457 \times 10^{- 7}\,x_{1}^{2}"),
        ("1e13*x - 1.0000001*a", r"10^{13}\,x - a"),
        ("2*S_/(K_m + S_)", r"\frac{2\,S}{K_{m} + S}"),
        ("theta_dot*egg_ratio*prey_2", r"\dot{\theta}\,\mathrm{egg\_ratio}\,\mathrm{prey}_{2}"),
        ("farm*xbar", r"\mathrm{farm}\,\mathrm{xbar}"),
        ("x*a + c - b + x*a", r"x\,a + c - b + x\,a"),
        ("a - (b - c)", r"a - \left(b - c\right)"),
        ("x*2/(a*0.5)", r"\frac{x \times 2}{a \times 0.5}"),
        ("a/b/c", r"\frac{a}{b\,c}"),
        ("a/(b/c)", r"\frac{a\,c}{b}"),
        ("2*(-3)*x", r"- 2 \times 3\,x"),
        ("(-x)**2 + (x**2)**3", r"\left(- x\right)^{2} + \left(x^{2}\right)^{3}"),
        ("sin(x)**-1*exp(-x)", r"{\sin{\left(x \right)}}^{- 1}\,\exp{\left(- x \right)}"),
        ("abs(prey)*sqrt(x)", r"\left|{\mathrm{prey}}\right|\,\sqrt{x}"),
    ],
)
def test_latex_matches_known_expressions(text, expected):
    names = "x a b c theta omega x1 S_ K_m theta_dot egg_ratio prey prey_2 farm xbar"
    assert format_latex_side(parse_expression(text, Symbols(tuple(names.split())))) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v*x - (x + v) + 2*2*x", ["vx", "-(x+v)", "+2*2x"]),
        ("-1.23456789e-7*v*(x - 1)", ["-1.23457*10-7v(x-1)"]),
        ("exp(exp(exp(1e300)))", ["exp(exp(exp(10300)))"]),
    ],
)
def test_mathml_keeps_the_order_and_the_signs(text, expected):
    [(_, terms)] = to_mathml(parse_expression(text, PLANE))
    to_ascii = str.maketrans("\N{MINUS SIGN}\N{MULTIPLICATION SIGN}", "-*")
    assert [
        "".join(ElementTree.fromstring(term).itertext()).translate(to_ascii) for term in terms
    ] == expected


def test_mathml_has_greek_letters_and_subscripts():
    [(_, [term])] = to_mathml(parse_expression("lambda_2", Symbols(("lambda_2",))))
    assert list(ElementTree.fromstring(term).find("msub").itertext()) == ["λ", "2"]


@given(expressions)
def test_any_expression_gives_well_formed_latex_and_mathml(text):
    system = parse_system({"x": text.replace("(", "(x + "), "v": "v"}, PLANE)
    assert MathTextParser("path").parse(f"${format_latex_side(system)}$").width > 0
    left, terms = to_mathml(system)[0]
    assert {ElementTree.fromstring(element).tag for element in (left, *terms)} == {"math"}


def test_a_long_equation_is_broken_into_aligned_lines():
    system = parse_system({"x": " + ".join(f"x^{power}" for power in range(2, 9)), "v": "-x"}, PLANE)
    first, second, third = to_latex(system).splitlines()[1:-1]
    assert first.startswith(r"\frac{\mathrm{d}x}{\mathrm{d}t} &= x^{2} + ")
    assert second == r"&\quad {}+ x^{7} + x^{8} \\"
    assert third.endswith("&= - x")


def test_the_longest_allowed_sum_is_exported():
    term_count = limits.MAX_EQUATION_NODES - 1
    system = parse_expression("+".join(["v"] * term_count), PLANE)
    assert to_latex(system).count("v") == len(to_mathml(system)[0][1]) == term_count


def test_the_deepest_allowed_nesting_is_exported():
    depth = limits.MAX_EQUATION_DEPTH - 2
    system = parse_expression("1 - 2*sin(" * depth + "x" + ")**2/v" * depth, PLANE)
    mathml = "".join(to_mathml(system)[0][1])
    assert [text.count("sin") for text in (to_latex(system), mathml, to_python(system))] == [depth] * 3
