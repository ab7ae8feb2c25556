"""A system as LaTeX, as MathML, or as a standalone Python function, through SymPy's printers.

Each shows the terms in the order of the plain text. It holds numbers, known functions and safe symbols, and
never a user's labels.
"""

from collections.abc import Sequence

import sympy

from verode.equations.printers import EquationLatexPrinter, EquationMathMLPrinter, EquationPythonPrinter
from verode.equations.system import SHOWN_DIGITS, System
from verode.equations.unevaluated import ExpressionConverter

TERMS_PER_LINE = 5


def to_latex(system: System, digits: int | None = SHOWN_DIGITS, comments: Sequence[str] = ()) -> str:
    """Return an `aligned` environment (amsmath), for use in display mathematics.

    Args:
        system: the equations.
        digits: significant digits of each number, or None for full precision.
        comments: sentences without line breaks, for a comment on the first line.
    """
    printer, converter = EquationLatexPrinter(), ExpressionConverter(system, digits, for_display=True)
    lines = []
    for state, side in zip(system.symbols.states, system.rhs, strict=False):
        terms = sympy.Add.make_args(converter.convert_node(side))
        for start in range(0, len(terms), TERMS_PER_LINE):
            text = printer.doprint(sympy.Add(*terms[start : start + TERMS_PER_LINE], evaluate=False))
            if start == 0:
                lines.append(f"{printer.format_derivative(state)} &= {text}")
            else:
                lines.append(r"&\quad {}" + (text if text.startswith("-") else f"+ {text}"))
    first_line = " ".join([r"\begin{aligned}", *(("%", *comments) if comments else ())])
    return f"{first_line}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def to_mathml(system: System, digits: int | None = SHOWN_DIGITS) -> list[tuple[str, list[str]]]:
    """Return the left side and the terms of each equation, each as a `math` element.

    The terms are separate because browsers break lines only between such elements.
    """
    printer, converter = EquationMathMLPrinter(), ExpressionConverter(system, digits, for_display=True)
    return [
        (printer.format_left_side(state), printer.format_terms(converter.convert_node(side)))
        for state, side in zip(system.symbols.states, system.rhs, strict=False)
    ]


def to_python(system: System, comments: Sequence[str] = ()) -> str:
    """Return source that needs only NumPy and defines `rhs(t, state, *parameters, *inputs)` for solve_ivp.

    Args:
        system: the equations.
        comments: sentences without line breaks, for the first lines.
    """
    symbols = system.symbols
    printer, converter = EquationPythonPrinter(), ExpressionConverter(system)
    rates = [printer.doprint(converter.convert_node(side)) for side in system.rhs]
    time, state = _make_unused_name("t", system), _make_unused_name("state", system)
    inputs_note = " Each input is a function of time." if symbols.inputs else ""
    lines = [
        *(f"# {comment}" for comment in comments),
        "import numpy as np",
        "",
        "",
        f"def rhs({', '.join((time, state, *symbols.parameters, *symbols.inputs))}):",
        f'    """The rates of ({", ".join(symbols.states)}).{inputs_note}"""',
        f"    [{', '.join(symbols.states)}] = np.asarray({state}, dtype=np.float64)",
        *(f"    {name} = np.float64({name})" for name in symbols.parameters),
        *(f"    {name} = np.float64({name}({time}))" for name in symbols.inputs),
        "    return np.array([",
        *(f"        {rate}," for rate in rates),
        "    ])",
    ]
    return "\n".join(lines) + "\n"


def _make_unused_name(name: str, system: System) -> str:
    while name in system.symbols.variables:
        name += "_"
    return name
