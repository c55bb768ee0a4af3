"""Refuse work that cannot fit in memory before starting it."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

# Work on many rows goes in batches of about this many numbers.
BATCH_CELLS = 2**22
_ALWAYS_FITS = 2**26


class TooLargeError(MemoryError, ValueError):
    """The request needs more memory than this process can have."""


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise `TooLargeError`, with the size and the way out, if `n_bytes` cannot be had."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (room := _room()):
        raise TooLargeError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, "
            f"but {room / 1e9:,.1f} GB is available. {remedy}"
        )


def _room() -> int:
    """Bytes left under the tightest of the machine's, the container's and the process's limit."""
    rooms = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            rooms.append(address_space - used.vms)
        with suppress(OSError, ValueError):  # no control group, or "max"
            rooms.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    return max(0, min(rooms))
