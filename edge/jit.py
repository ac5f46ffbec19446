"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile with Numba: cached on disk, and with the GIL released so that acquisition keeps running."""
    # These flags let sums vectorise. Blanket fastmath would also remove the checks for NaN.
    flags = {"reassoc", "contract", "arcp", "nsz"}
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=flags)(function))
