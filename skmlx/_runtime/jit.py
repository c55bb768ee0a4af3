"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Everything but "no NaN" and "no infinity": sums may be reordered, so loops vectorise.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, as a serial kernel that releases the GIL.

    Kernels check no index: give them only arrays that have passed ``skmlx._data.features``.
    Return at most one array: numba turns Ctrl-C into a SystemError while it returns several.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # Neither the installation nor the user's cache folder is writable.
        return numba.njit(**options)(function)
