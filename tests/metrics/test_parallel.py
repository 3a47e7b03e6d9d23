import importlib.util
import pkgutil

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from morphdb.metrics.parallel import compile_kernel, open_thread_pool


@pytest.fixture
def no_cache_directory(monkeypatch):
    """Make every cache directory fail numba's check for write access."""

    def raise_permission_error(locator):
        raise PermissionError(locator.get_cache_path())

    locator_class = numba.core.caching._CacheLocator
    monkeypatch.setattr(locator_class, "ensure_cache_path", raise_permission_error)


def scale_value(value):
    return 2 * value


def test_compile_kernel_caches_machine_code(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compile_kernel()(scale_value)(21) == 42
    assert list(tmp_path.rglob("*.nbc"))


def test_compile_kernel_runs_without_writable_cache_directory(no_cache_directory):
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(scale_value)
    assert compile_kernel()(scale_value)(21) == 42


@pytest.mark.parametrize("package", ["morphdb.metrics", "morphdb.training"])
def test_kernel_modules_load_without_writable_cache_directory(request, package):
    modules = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    # Import first, so that the modules which other tests use keep their caches.
    specs = [importlib.import_module(module.name).__spec__ for module in modules]
    request.getfixturevalue("no_cache_directory")
    kernels = []
    for spec in specs:
        module_copy = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module_copy)  # runs the decorators again
        kernels += filter(numba.extending.is_jitted, vars(module_copy).values())
    assert kernels


def test_open_thread_pool_limits_blas_to_one_thread():
    with open_thread_pool() as pool:
        assert list(pool.map(np.square, range(3))) == [0, 1, 4]
        libraries = [library for library in threadpool_info() if library["user_api"] == "blas"]
    assert all(library["num_threads"] == 1 for library in libraries)
