import pytest
from hypothesis import given

from tests.expressions import XY, expressions
from verode.equations import parse_expression


def compute_key(text):
    return parse_expression(text, XY).compute_canonical_key()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2*x*y + sin(x + y)", "sin(y + x) + y*2*x"),
        ("0.5*(1 - x**2)*y", "0.5*y - 0.5*x*x*y"),
        ("(x + y)**2", "x**2 + 2*x*y + y**2"),
        ("x/(2*y)", "0.5*x*y**-1"),
        ("0.1*3*x", "0.3*x"),
        ("x + y - y", "x"),
        ("-(-x)", "x"),
    ],
)
def test_forms_of_one_expression_share_a_key(one, other):
    assert compute_key(one) == compute_key(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x - y", "y - x"),
        ("x/y", "y/x"),
        ("x**y", "y**x"),
        ("sin(x)", "cos(x)"),
        ("sin(2*x)", "2*sin(x)"),
        ("(x**2)**0.5", "x"),
        ("1.0000000001*x", "x"),
        ("1e-200*x", "0"),
    ],
)
def test_different_expressions_have_different_keys(one, other):
    assert compute_key(one) != compute_key(other)


@given(expressions, expressions)
def test_the_key_ignores_operand_order(one, other):
    for sign in "+*":
        assert compute_key(f"sin({one[0]}) {sign} cos({other[0]})") == compute_key(
            f"cos({other[0]}) {sign} sin({one[0]})"
        )


def test_a_product_of_many_sums_is_not_expanded():
    factors = [f"(x + sin({index}*y))" for index in range(60)]
    assert (
        compute_key("*".join(factors))
        == compute_key("*".join(reversed(factors)))
        != compute_key("*".join(factors[1:]))
    )


def test_structure_ignores_order_and_constants_but_not_exponents():
    texts = ["2*x + 3*y**2", "-7*y**2 + 0.1*x", "2*x + 3*y**3"]
    one, same, other = (parse_expression(text, XY).compute_structure_key() for text in texts)
    assert one == same != other
