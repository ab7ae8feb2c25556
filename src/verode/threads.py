"""Keep BLAS on one thread: sums that it splits over threads depend on their number, and a result must not."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_LOCK = threading.Lock()
_active_limit = ExitStack()
_caller_count = 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """The limit is process-wide, so it lasts until the last of any concurrent callers has left."""
    global _caller_count
    with _LOCK:
        if not _caller_count:
            _active_limit.enter_context(_get_controller().limit(limits=1, user_api="blas"))
        _caller_count += 1
    try:
        yield
    finally:
        with _LOCK:
            _caller_count -= 1
            if not _caller_count:
                _active_limit.close()


@cache
def _get_controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 - the controller knows only the libraries that are loaded

    return ThreadpoolController()
