"""How a kernel is compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call, keep the result on disk, and release the GIL while running."""
    options = {"nogil": True, "error_model": "numpy"} | options
    try:
        return cast(Function, njit(function, cache=True, **options))
    except RuntimeError:
        # Numba found no folder that it may write to, so each process compiles for itself.
        return cast(Function, njit(function, **options))


def arithmetic_kernel(function: Function) -> Function:
    """A kernel that may fuse multiplications with additions. NaN keeps its meaning."""
    return kernel(function, fastmath={"contract"})


def summing_kernel(function: Function) -> Function:
    """A kernel that may also reorder its sums."""
    return kernel(function, fastmath={"contract", "reassoc"})


@cache
def _register(function: Callable[..., Any]) -> None:
    # Without reference counting, passing an array costs nothing.
    register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function)


def inline(function: Function) -> Function:
    """Let kernels call a function that stays ordinary Python for everyone else."""
    _register(function)
    return function


def compile_as(function: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    """Have kernels run an instruction wherever they call this function."""

    def stand_in(*arguments: Any) -> Any:
        return instruction(*arguments)

    overload(function, jit_options={"_nrt": False, "forceinline": True}, strict=False)(lambda *arguments: stand_in)


def when_compiling(announce: Callable[[bool], None]) -> None:
    """The first time that a kernel is not found in the cache, call `announce` with whether it will be kept."""

    class Listener(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, compiling: Any) -> None:
            if not self.announced:
                self.announced = True
                announce(compiling.data["dispatcher"].stats.cache_path is not None)

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())
