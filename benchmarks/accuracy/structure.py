"""Compare a discovered system with the true one: its structure, and its intervals' coverage."""

from collections.abc import Sequence

import sympy

Z_95 = 1.959964
_CONSTANT = sympy.Symbol("c", positive=True)


def split_additive_terms(expression: sympy.Expr) -> dict[sympy.Expr, float]:
    """{term: outer coefficient}, with products multiplied out and each denominator scaled to one form."""
    terms: dict[sympy.Expr, float] = {}
    for part in _expand_products(_rationalise_half_integers(expression)):
        coefficient, term = 1.0, sympy.S.One
        for factor in sympy.Mul.make_args(part):
            scale, factor = _normalise_factor(factor)
            coefficient, term = coefficient * scale, term * factor
        terms[term] = terms.get(term, 0.0) + coefficient
    return {term: value for term, value in terms.items() if value}


def has_same_structure(truth: Sequence[sympy.Expr], discovered: Sequence[sympy.Expr]) -> bool:
    """Whether the equations have the same additive terms, up to their constants."""
    return all(_list_skeletons(a) == _list_skeletons(b) for a, b in zip(truth, discovered, strict=True))


def check_coverage(
    truth: Sequence[sympy.Expr], constants: Sequence[tuple[int, sympy.Expr, float, float]]
) -> list[bool]:
    """For each (equation, term, value, standard error): is the true coefficient in its 95 % interval?

    Terms with inner constants are left out, as their coefficient depends on how the term is written.
    """
    true_terms = [split_additive_terms(expression) for expression in truth]
    is_covered = []
    for equation, term, value, error in constants:
        ((term, scale), *others) = split_additive_terms(term).items()
        if not others and term in true_terms[equation] and not term.atoms(sympy.Float):
            is_covered.append(bool(abs(value - true_terms[equation][term] / scale) <= Z_95 * error))
    return is_covered


def _rationalise_half_integers(expression: sympy.Expr) -> sympy.Expr:
    replacements = {
        n: sympy.Rational(float(n)) for n in expression.atoms(sympy.Float) if float(2 * n).is_integer()
    }
    return expression.xreplace(replacements)


def _expand_products(expression: sympy.Expr) -> list[sympy.Expr]:
    # sympy.expand would also multiply out denominators and split exponentials.
    if expression.is_Add:
        return [part for argument in expression.args for part in _expand_products(argument)]
    if expression.is_Pow and expression.base.is_Add and expression.exp.is_Integer and expression.exp > 0:
        factors = [expression.base] * int(expression.exp)
    elif expression.is_Mul:
        factors = expression.args
    else:
        return [expression]
    parts = [sympy.S.One]
    for factor in factors:
        parts = [left * right for left in parts for right in _expand_products(factor)]
    return parts


def _normalise_factor(factor: sympy.Expr) -> tuple[float, sympy.Expr]:
    """Split `factor` into a scale and a factor in which any sum has the leading coefficient 1."""
    if factor.is_number:
        return float(factor), sympy.S.One
    if factor.is_Pow and factor.base.is_Add and factor.exp.is_Integer:
        terms = split_additive_terms(factor.base)
        leading_coefficient = terms[min(terms, key=lambda term: str(_to_skeleton(term)))]
        base = _rationalise_half_integers(
            sympy.Add(*(value / leading_coefficient * term for term, value in terms.items()))
        )
        return leading_coefficient ** int(factor.exp), base**factor.exp
    return 1.0, factor


def _list_skeletons(expression: sympy.Expr) -> list[str]:
    return sorted(str(_to_skeleton(term)) for term in split_additive_terms(expression))


def _to_skeleton(term: sympy.Expr) -> sympy.Expr:
    """The term without its inner constants. Integer exponents are part of the structure."""
    if term.is_Atom:
        return term
    if term.is_Pow and term.exp.is_number:
        return _to_argument_skeleton(term.base) ** (term.exp if term.exp.is_Integer else _CONSTANT)
    if term.is_Mul:
        return sympy.Mul(*map(_to_skeleton, term.args))
    return sympy.Function(type(term).__name__)(*map(_to_argument_skeleton, term.args))


def _to_argument_skeleton(argument: sympy.Expr) -> sympy.Expr:
    return sympy.Add(*map(_to_skeleton, split_additive_terms(argument)))
