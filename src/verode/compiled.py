"""How kernels are compiled: cached on disk, free of the GIL, and with NaN in place of exceptions."""

import logging
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit

# Kernels in other files have these compiled into them, and numba's cache watches only a kernel's own file.
_INLINED_MODULES = ("simd", "elementary", "program", "interpreter", "dormand_prince", "integrator")
_INLINED_PATHS = [Path(__file__).parent / "rollout" / f"{name}.py" for name in _INLINED_MODULES]
_INLINED_SOURCE_HASH = sha256(b"".join(path.read_bytes() for path in _INLINED_PATHS))
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}


def compile_cached(function: Callable[..., Any], **options: Any) -> Any:
    """numba's njit with `options`, cached on disk if any of numba's cache directories is writable."""
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        _warn_uncached()
        return njit(**options)(function)


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python may call, and that may call inner kernels."""
    # numba names cache files after __qualname__, so a change to an inlined module selects new ones.
    function.__qualname__ += f"_{_INLINED_SOURCE_HASH.hexdigest()[:12]}"
    return compile_cached(function, nogil=True, **_OPTIONS)


def compile_fastmath_kernel(function: Callable[..., Any]) -> Any:
    """For a kernel that calls no other file's kernels, and whose sums may be reordered."""
    return compile_cached(function, fastmath=True)


@cache
def _warn_uncached() -> None:
    logging.getLogger(__name__).warning(
        "numba has no writable cache directory, so every process compiles verode's kernels again. "
        "Set NUMBA_CACHE_DIR to a directory that only you can write to."
    )


# Compiled into the kernels that call it. It cannot allocate, and Python cannot call it.
compile_inner_kernel = njit(**_INNER_OPTIONS)
