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
    """Bytes left under the tightest limit: the machine's, a control group's or the process's."""
    rooms = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            rooms.append(address_space - used.vms)
        rooms += [limit - used.rss for limit in _cgroup_limits(Path("/"))]
    return max(0, min(rooms))


def _cgroup_limits(root: Path) -> list[int]:
    """The memory limits of this process's control group and of all above it, in v1 and v2.

    In a container the mount starts at the container's own group, so the inner folders may be
    absent, and its limit is then found at the top.
    """
    limits = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            mount, group = root / "sys/fs/cgroup" / controllers, Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    limits.append(int((mount / folder / file).read_text()))
    return limits
