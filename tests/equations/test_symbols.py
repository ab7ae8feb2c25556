import subprocess
import sys

import sympy

from verode.equations.sympy_names import SYMPY_NAMES


def test_every_name_that_sympy_exports_is_reserved():
    assert set(sympy.__all__) - SYMPY_NAMES == set()


def test_making_symbols_does_not_import_sympy():
    script = (
        "import sys; from verode.equations import make_safe_symbols; "
        "print(*make_safe_symbols(['S', 'gamma', 'open', 'x']), 'sympy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "S_ gamma_ open_ x False\n"
