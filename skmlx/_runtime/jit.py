"""How kernels are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import extending
from numba.core import event

# Everything but "no NaN" and "no infinity": sums may be reordered, so loops vectorise.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, as a serial kernel that releases the GIL.

    Kernels check no index: give them only arrays that have passed ``skmlx._data.features``.
    Return at most one array: numba turns Ctrl-C into a SystemError while it returns several.
    """
    return _compiled(function)


def bare_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` that allocates and returns no array, and so need not count references.

    The counts are atomic: threads that hand the same arrays to small routines wait on each other.
    """
    return _compiled(function, _nrt=False)


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of bare kernels, which Python never calls. It is compiled and cached with them."""
    options = {"_nrt": False, "forceinline": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    return extending.register_jitable(**options)(function)


def on_first_compilation(notify: Callable[[], None]) -> AbstractContextManager[None]:
    """Within this block, call `notify` when a kernel is first found missing from the cache."""
    return event.install_listener("numba:compile", _FirstCompilation(notify))


class _FirstCompilation(event.Listener):
    def __init__(self, notify: Callable[[], None]) -> None:
        self._notify, self._has_notified = notify, False

    def on_start(self, compilation: event.Event) -> None:
        # numba holds its compiler's lock, so no other thread is here.
        if not self._has_notified:
            self._has_notified = True
            self._notify()

    def on_end(self, compilation: event.Event) -> None:
        pass


def _compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    # numba watches only a kernel's own file, but it names the cached code after the kernel.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    options |= {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    options["no_cfunc_wrapper"] = True  # no kernel is called through a pointer
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # Neither the installation nor the user's cache folder is writable.
        return numba.njit(**options)(function)


@cache
def _digest(folder: Path) -> str:
    """Hash all that a kernel in `folder` is built from: its package, `_kernels` and this file."""
    here = Path(__file__)
    sources = [*folder.glob("*.py"), *here.parents[1].glob("_kernels/*.py"), here]
    contents = (path.read_bytes() for path in sorted(sources) if path.is_file())
    return hashlib.sha256(b"".join(contents)).hexdigest()[:12]
