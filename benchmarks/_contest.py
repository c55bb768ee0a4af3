"""One piece of work, timed for skmlx and for the fastest of a peer's settings."""

import contextlib
import ctypes
import gc
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks._measure import best_time


class Run(NamedTuple):
    seconds: float
    result: Any = None
    megabytes: float = np.nan
    name: str = ""


def measure(call, name="", seconds=1.0):
    """Time `call`, and note how far this process and its workers grew on the way (Linux)."""
    gc.collect()
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # or freed memory would hide the growth
    before = _peaks(reset=True)
    timed = best_time(call, seconds)
    growth = [peak - before[pid] for pid, peak in _peaks().items() if pid in before]
    return Run(*timed, sum(growth) if growth else np.nan, name)


def _peaks(reset=False):
    peaks = {}
    for process in [psutil.Process(), *psutil.Process().children()]:
        folder = Path(f"/proc/{process.pid}")
        with contextlib.suppress(OSError):  # not Linux, or the worker has ended
            if reset:
                (folder / "clear_refs").write_text("5")
            if mark := re.search(r"VmHWM:\s+(\d+)", (folder / "status").read_text()):
                peaks[process.pid] = int(mark[1]) / 1000
    return peaks


def fastest(calls):
    """Measure each named call, and return the quickest."""
    return min((measure(call, name) for name, call in calls.items()), key=lambda run: run.seconds)


def row(work, ours, peer, quality=None):
    """A table row; `quality` maps a run's result to a number."""
    cells = {
        "work": work,
        "skmlx, s": ours.seconds,
        "peer, s": peer.seconds,
        "ratio": peer.seconds / ours.seconds,
        "peer's setting": peer.name,
        "MB": f"{ours.megabytes:.0f} / {peer.megabytes:.0f}".replace("nan", "-"),
    }
    values = [f"{quality(run.result):.3f}" for run in (ours, peer)] if quality else ["-"]
    return cells | {"quality": " / ".join(values)}
