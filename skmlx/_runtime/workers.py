"""Worker processes that can crash or run out of time without harm to each other.

A loky executor gives up on all its tasks when one process dies, so each worker is an executor
of its own. A worker imports this file before it can ignore Ctrl-C: keep the imports light.
"""

import multiprocessing
import os
import re
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

_IDLE_SECONDS = 60
_POLL_SECONDS = 0.02

_to_parent: Connection | None = None


class WorkerError(Exception):
    """The task could not be sent, or took its process down."""


class Workers:
    """Runs tasks from any number of threads, each in a process that later tasks reuse."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pipes: dict[ProcessPoolExecutor, Connection] = {}
        self._idle: list[ProcessPoolExecutor] = []
        self._closed = False

    def call(self, task: Callable[..., Any], *args: Any) -> Any:
        """Return ``task(*args)``, or raise TimeoutError if it overruns its `set_deadline`."""
        with self._lock:
            if self._closed:
                raise WorkerError("failed: the run is over")
            executor = self._idle.pop() if self._idle else self._start()
            future, pipe = executor.submit(task, *args), self._pipes[executor]
        try:
            result = _await(future, pipe)
        except BaseException:
            with self._lock:
                executor.shutdown(kill_workers=True)
            raise
        self._idle.append(executor)
        return result

    def close(self) -> None:
        """End all processes, busy or not."""
        with self._lock:
            self._closed = True
            while self._pipes:
                self._pipes.popitem()[0].shutdown(kill_workers=True)

    def _start(self) -> ProcessPoolExecutor:
        # Dask's workers are daemons, which may have no children lest they leave orphans.
        # These children end with their parent.
        multiprocessing.current_process().daemon = False
        ours, theirs = multiprocessing.Pipe()
        executor = ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=_initialize, initargs=(theirs,)
        )
        self._pipes[executor] = ours
        return executor


def set_deadline(seconds: float | None) -> None:
    """Have this worker ended `seconds` from now, unless called again; None lifts the limit."""
    if _to_parent is not None:
        _to_parent.send(seconds)


def _await(future: Future, pipe: Connection) -> Any:
    deadline, done = None, False
    while not done:
        done = bool(wait([future], _POLL_SECONDS).done)
        while pipe.poll():
            seconds = pipe.recv()
            deadline = None if seconds is None else time.monotonic() + seconds
        if not done and deadline is not None and time.monotonic() > deadline:
            raise TimeoutError
    error = future.exception()
    if isinstance(error, TerminatedWorkerError):
        codes = re.findall(r"\((-?\d+)\)\}", str(error))  # as in {SIGKILL(-9)}; none on Windows
        ending = f" with code {codes[0]}" if codes else ""
        raise WorkerError(f"crashed: its process ended{ending}, perhaps for lack of memory")
    if error is not None:
        cause = str(error.__cause__ or error).strip('"\n').splitlines()[-1]
        raise WorkerError(f"failed: it cannot run in a worker process ({cause})")
    return future.result()


def _initialize(pipe: Connection) -> None:
    global _to_parent
    _to_parent = pipe
    # Ctrl-C reaches the whole process group, but it is for the parent to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The parent's output may be piped somewhere, so what a model prints goes to standard error.
    os.dup2(2, 1)
    threading.Thread(target=_end_with_parent, args=(pipe,), daemon=True).start()


def _end_with_parent(pipe: Connection) -> None:
    with suppress(EOFError, OSError):
        pipe.recv()  # the parent sends nothing, so this returns when it is gone
    this = psutil.Process()
    for process in [*this.children(recursive=True), this]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
