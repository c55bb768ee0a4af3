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
    folders = [Path(f"/proc/{p.pid}") for p in [psutil.Process(), *psutil.Process().children()]]
    try:
        for folder in folders:
            (folder / "clear_refs").write_text("5")  # resets the high-water mark
        before = _peak(folders)
    except OSError:
        return Run(*best_time(call, seconds), name=name)
    timed = best_time(call, seconds)
    return Run(*timed, _peak(folders) - before, name)


def _peak(folders):
    marks = (re.search(r"VmHWM:\s+(\d+)", (folder / "status").read_text()) for folder in folders)
    return sum(int(mark[1]) for mark in marks if mark) / 1000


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
