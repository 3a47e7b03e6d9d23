"""A thread pool over all cores, and just-in-time compilation of numerical kernels."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

CORE_COUNT = os.process_cpu_count() or 1


@contextmanager
def open_thread_pool() -> Iterator[ThreadPoolExecutor]:
    """Yield a pool with one thread per core. BLAS gets one thread, since idle BLAS threads spin."""
    with threadpool_limits(1, "blas"):
        pool = ThreadPoolExecutor(CORE_COUNT)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return numba's `njit` decorator, with a disk cache if a cache directory is writable."""
    from numba import njit

    def compile_function(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # no writable cache directory
            return njit(**options)(function)

    return compile_function
