"""Named ranges and frame marks for programs profiled with warpath.

    with warpath.range("load"):
        ...  # GPU work launched here has "load" on its call path
    warpath.frame("step")  # ends one step of a loop and begins the next

Unless the program runs under `warpath run`, nothing is loaded and the calls do nothing.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    import ctypes

__all__ = ["frame", "range", "start_recording", "stop_recording"]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def _load() -> ctypes.PyDLL | None:
    path = os.environ.get("WARPATH_RUNTIME")
    if not path:
        return None
    try:
        import ctypes

        # PyDLL keeps the GIL: giving it up for so short a call would change how threads are scheduled.
        library = ctypes.PyDLL(path)
        for named in library.warpath_range_push, library.warpath_frame_mark:
            named.argtypes, named.restype = (ctypes.c_char_p, ctypes.c_size_t), None
        library.warpath_range_pop.restype = None
    except (ImportError, OSError, AttributeError):
        return None
    return library


_runtime = _load()


def _encode(name: object) -> bytes:
    # It takes anything, so that a call which passes unprofiled does not raise under the profiler.
    return str(name).encode(errors="backslashreplace")


class range:
    """A named range on the calling thread: a context manager, or a decorator for a plain function.

    Ranges nest by thread, so one must not span an `await` or a `yield`.
    """

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        if _runtime:
            name = _encode(self._name)
            _runtime.warpath_range_push(name, len(name))

    def __exit__(self, *exception: object) -> None:
        if _runtime:
            _runtime.warpath_range_pop()

    def __call__(self, function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        if not _runtime:
            return function

        @functools.wraps(function)
        def in_range(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
            with self:
                return function(*args, **kwargs)

        return in_range


def frame(name: str = "frame") -> None:
    """Marks the boundary between two steps of the loop of this name."""
    if _runtime:
        encoded = _encode(name)
        _runtime.warpath_frame_mark(encoded, len(encoded))


def start_recording() -> None:
    """Turns recording on for the whole process, as after `warpath run -ds`."""
    if _runtime:
        _runtime.warpath_start()


def stop_recording() -> None:
    """Turns recording off for the whole process."""
    if _runtime:
        _runtime.warpath_stop()
