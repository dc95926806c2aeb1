"""Kernels that load sooner, since they use nothing of Numba's but arithmetic and the items of arrays."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from naively.kernels.compiler import Function, kernel


class _BareCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it can compile, which takes a fifth of a second and 25 MB."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def bare_kernel(function: Function) -> Function:
    compiled = kernel(function)
    if isinstance(getattr(compiled, "_cache", None), FunctionCache):
        compiled._cache = _BareCache(function)  # type: ignore[attr-defined]
    return compiled
