"""SymPy's printers, adapted to the expressions of `unevaluated` and to verode's symbols."""

import html
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.dom.minidom import Element

import sympy
from sympy.printing.latex import LatexPrinter, latex_escape
from sympy.printing.mathml import MathMLPresentationPrinter
from sympy.printing.numpy import NumPyPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pretty.pretty_symbology import greek_unicode

from verode.equations.tree import FUNCTIONS
from verode.equations.unevaluated import Numeral, is_reciprocal

# The Greek letters that LaTeX has a command for.
_GREEK_NAME = re.compile(
    "alpha|beta|[gG]amma|[dD]elta|epsilon|zeta|eta|[tT]heta|iota|kappa|[lL]ambda|mu|nu|[xX]i|[pP]i|rho"
    "|[sS]igma|tau|[uU]psilon|[pP]hi|chi|[pP]si|[oO]mega"
)
# A thin space before a digit, unless it lies in a subscript, which the first group skips.
_NUMBER_AFTER_FACTOR = re.compile(r"(_\{(?:[^{}]|\{[^{}]*\})*\})|\\,(?=\d)")


class SymbolParts(NamedTuple):
    base: str
    subscripts: Sequence[str] = ()
    has_dot: bool = False


def split_symbol(name: str) -> SymbolParts:
    """`theta1` has a subscript, `x_dot` has a dot, `S_` is S, and `egg_ratio` stays whole.

    SymPy's own rules read suffixes as accents and fonts, so that `farm` becomes an upright "fa".
    """
    stem = name.removesuffix("_dot")
    if stem != name and _is_letter(stem):
        return SymbolParts(stem, has_dot=True)
    parts = [part for part in re.split(r"_|(?<=[A-Za-z])(?=\d+$)", name) if part]
    if not _is_letter(parts[0]) and all(len(part) > 1 and part.isalpha() for part in parts):
        return SymbolParts("_".join(parts))
    return SymbolParts(parts[0], parts[1:])


def _is_letter(name: str) -> bool:
    return len(name) == 1 or bool(_GREEK_NAME.fullmatch(name))


class EquationLatexPrinter(LatexPrinter):
    """Keeps the order of terms and factors, and sets a name of several letters upright."""

    def __init__(self) -> None:
        super().__init__({"order": "none", "mul_symbol": r"\,"})
        self._settings["mul_symbol_latex_numbers"] = r" \times "

    def format_derivative(self, state: str) -> str:
        space = "" if _is_letter(split_symbol(state).base) else r"\,"
        return rf"\frac{{\mathrm{{d}}{space}{self.doprint(sympy.Symbol(state))}}}{{\mathrm{{d}}t}}"

    def _print_Numeral(self, numeral: Numeral) -> str:
        return numeral.name

    def _print_Mul(self, product: Any) -> str:
        # SymPy writes \times only between two numbers.
        return _NUMBER_AFTER_FACTOR.sub(lambda match: match[1] or r" \times ", super()._print_Mul(product))

    def _print_Symbol(self, symbol: Any) -> str:
        base, subscripts, has_dot = split_symbol(symbol.name)
        text = self._format_name(base)
        if subscripts:
            text += "_{" + r"\,".join(map(self._format_name, subscripts)) + "}"
        return rf"\dot{{{text}}}" if has_dot else text

    def _print_Pow(self, power: Any) -> str:
        if power.base.is_Function and power.exp is not sympy.S.Half:
            # SymPy puts the exponent on the function's name, where -1 would mean its inverse.
            return f"{{{self._print(power.base)}}}^{{{self._print(power.exp)}}}"
        return super()._print_Pow(power)

    def _hprint_Function(self, name: str) -> str:
        return rf"\{name}"

    def _format_name(self, name: str) -> str:
        if _GREEK_NAME.fullmatch(name):
            return rf"\{name}"
        return name if len(name) == 1 or name.isdigit() else rf"\mathrm{{{latex_escape(name)}}}"


class EquationMathMLPrinter(MathMLPresentationPrinter):
    """Prints sums and products itself: SymPy sorts the factors, and omits the parentheses in a - (b + c)."""

    def format_left_side(self, state: str) -> str:
        """A <math> element with the derivative of `state` and the equals sign."""
        space = [] if _is_letter(split_symbol(state).base) else [self._create_space()]
        numerator = [self._create_token("mtext", "d"), *space, self._print(sympy.Symbol(state))]
        denominator = [self._create_token("mtext", "d"), self._create_name("t")]
        derivative = self._create_fraction(numerator, denominator)
        return self._format_math([derivative, self._create_token("mo", "=", form="infix")])

    def format_terms(self, expression: Any) -> list[str]:
        """A <math> element for each term of `expression`, with its sign."""
        return [self._format_math(elements) for elements in self._create_terms(expression)]

    def _print_Numeral(self, numeral: Numeral) -> Element:
        return self._create_token("mn", numeral.name)

    def _print_Symbol(self, symbol: Any) -> Element:
        base, subscripts, has_dot = split_symbol(symbol.name)
        name = self._create_name(base)
        if has_dot:
            dot = self._create_token("mo", "\N{DOT ABOVE}")
            return self._create_element("mover", [name, dot], accent="true")
        if not subscripts:
            return name
        row = [self._create_name(subscripts[0])]
        for subscript in subscripts[1:]:
            row += [self._create_space(), self._create_name(subscript)]
        return self._create_element("msub", [name, self._create_element("mrow", row)])

    def _print_Add(self, expression: Any) -> Element:
        terms = self._create_terms(expression)
        return self._create_element("mrow", [element for term in terms for element in term])

    def _print_Mul(self, product: Any) -> Element:
        if product.could_extract_minus_sign():
            sign = self._create_token("mo", "\N{MINUS SIGN}", form="prefix")
            return self._create_element("mrow", [sign, self._create_operand(-product)])
        numerator = [factor for factor in product.args if not is_reciprocal(factor)]
        denominator = [factor.base for factor in product.args if is_reciprocal(factor)]
        if not denominator:
            return self._create_element("mrow", self._create_factors(numerator))
        return self._create_fraction(self._create_factors(numerator), self._create_factors(denominator))

    def _create_terms(self, expression: Any) -> list[list[Element]]:
        first, *others = sympy.Add.make_args(expression)
        terms = [[self._print(first)]]
        for term in others:
            sign, magnitude = ("\N{MINUS SIGN}", -term) if term.could_extract_minus_sign() else ("+", term)
            terms.append([self._create_token("mo", sign, form="infix"), self._create_operand(magnitude)])
        return terms

    def _create_factors(self, factors: Sequence[Any]) -> list[Element]:
        if len(factors) == 1:
            return [self._print(factors[0])]
        elements = [self._create_operand(factors[0])]
        for factor in factors[1:]:
            starts_with_digit = isinstance(factor.base if factor.is_Pow else factor, Numeral)
            if starts_with_digit:
                elements.append(self._create_token("mo", "\N{MULTIPLICATION SIGN}"))
            else:
                elements.append(self._create_space())
            elements.append(self._create_operand(factor))
        return elements

    def _create_operand(self, expression: Any) -> Element:
        if expression.is_Add or expression.could_extract_minus_sign():
            return self.parenthesize(expression, PRECEDENCE["Mul"])
        return self._print(expression)

    def _create_name(self, name: str) -> Element:
        if name.isdigit():
            return self._create_token("mn", name)
        if not _is_letter(name):
            return self._create_token("mtext", name)
        # A browser's own italics are separate code points, which only a mathematical font has.
        letter = greek_unicode.get(name, name)
        return self._create_token("mi", letter, mathvariant="normal", style="font-style: italic")

    def _create_fraction(self, numerator: Sequence[Element], denominator: Sequence[Element]) -> Element:
        rows = [self._create_element("mrow", numerator), self._create_element("mrow", denominator)]
        return self._create_element("mfrac", rows)

    def _create_space(self) -> Element:
        return self._create_token("mspace", "", width="0.17em")

    def _create_token(self, tag: str, text: str, **attributes: str) -> Element:
        # SymPy's text nodes are written without escaping.
        return self._create_element(tag, [self.dom.createTextNode(html.escape(text))], **attributes)

    def _create_element(self, tag: str, children: Sequence[Any], **attributes: str) -> Element:
        element = self.dom.createElement(tag)
        for name, value in attributes.items():
            element.setAttribute(name, value)
        for child in children:
            element.appendChild(child)
        return element

    def _format_math(self, children: Sequence[Element]) -> str:
        return self._create_element("math", children, displaystyle="true").toxml()


class EquationPythonPrinter(NumPyPrinter):
    """Prints code that needs `import numpy as np`."""

    _module = "np"

    def __init__(self) -> None:
        functions = {name: f"np.{name.lower()}" for name in (*FUNCTIONS, "Abs")}
        super().__init__({"order": "none", "user_functions": functions})
