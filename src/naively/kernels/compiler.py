"""How a kernel is compiled; or, in a short run on a small input, left to the interpreter.

Loading Numba takes half a second, and its first compiling many seconds. So it is imported only when it is needed.
"""

import threading
import time
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Interpreting ends for good at a call with more items than this, or after so many seconds.
_MOST_ITEMS, _MOST_SECONDS = 100_000, 4.0


class _Interpreter:
    seconds_left = 0.0
    # What Numba must be told once it is loaded.
    waiting: list[Callable[[], object]] = []  # noqa: RUF012
    lock = threading.RLock()


def interpret_while_small() -> None:
    """For the kernels that are not yet imported."""
    _Interpreter.seconds_left = _MOST_SECONDS


def _once_compiling(step: Callable[[], object]) -> None:
    with _Interpreter.lock:
        _Interpreter.waiting.append(step)
        while _Interpreter.waiting and _Interpreter.seconds_left <= 0:
            _Interpreter.waiting.pop(0)()


class _Interpreted:
    """A kernel that runs as plain Python until the input proves to be large."""

    def __init__(self, function: Callable[..., Any], takes_views: bool, options: dict[str, Any]) -> None:
        self._function, self._takes_views, self._options = function, takes_views, options

    @cached_property
    def _compiled(self) -> Any:
        _Interpreter.seconds_left = 0
        return kernel(self._function, **self._options)

    @property
    def _numba_type_(self) -> Any:
        """How Numba sees it when another kernel calls it."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        # Views are of text, beside a huge table of which little is read.
        is_large = not self._takes_views and max(getattr(one, "size", 1) for one in arguments) > _MOST_ITEMS
        if is_large or _Interpreter.seconds_left <= 0:
            return self._compiled(*arguments)
        if self._takes_views:
            arguments = tuple(one.data if isinstance(one, np.ndarray) else one for one in arguments)
        start = time.monotonic()
        with np.errstate(all="ignore"):  # as compiled arithmetic does
            result = self._function(*arguments)
        _Interpreter.seconds_left -= time.monotonic() - start
        return result


def kernel(function: Function, takes_views: bool = False, **options: Any) -> Function:
    """Compile on first call, keep the result on disk, and release the GIL while running.

    If it `takes_views`, the interpreter gives it memory views, whose items are Python's own numbers.
    """
    if _Interpreter.seconds_left > 0:
        return cast(Function, _Interpreted(function, takes_views, options))
    from numba import njit

    from naively.kernels import intrinsics

    _once_compiling(intrinsics.register)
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
    from numba.extending import register_jitable

    # Without reference counting, passing an array costs nothing.
    register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function)


def inline(function: Function) -> Function:
    """Let kernels call a function that stays ordinary Python for everyone else."""
    _once_compiling(lambda: _register(function))
    return function


def when_compiling(announce: Callable[[bool], None]) -> None:
    """The first time that a kernel is not found in the cache, call `announce` with whether it will be kept."""

    def listen() -> None:
        from numba.core import event

        class Listener(event.Listener):  # type: ignore[misc]
            announced = False

            def on_start(self, compiling: Any) -> None:
                if not self.announced:
                    self.announced = True
                    announce(compiling.data["dispatcher"].stats.cache_path is not None)

            def on_end(self, _: object) -> None:
                pass

        event.register("numba:compile", Listener())

    _once_compiling(listen)
