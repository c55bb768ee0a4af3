"""Worker processes that can crash or be ended without harm to the run.

joblib ignores timeouts on one job and gives up when a process dies, and Dask's workers may not
start children through multiprocessing. So these are plain subprocesses that speak in pickles.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import cloudpickle
import psutil

from skmlx.benchmark._clock import Clock

# Ctrl-C reaches the whole process group, but it is for the parent to act on. The parent's
# standard output may be piped somewhere, so what a model prints goes to standard error.
_PROGRAM = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.path[:] = sys.argv[1:]
from skmlx.benchmark._worker import serve
serve(os.fdopen(os.dup(0), "rb"), replies)
"""
_IDLE_SECONDS = 60

_lock = threading.Lock()
_workers: list["_Worker"] = []


class WorkerError(Exception):
    """The task could not be sent, ran out of time, or took its process down."""


def run_in_worker(run: str, timeout: float | None, task: Callable[..., Any], *args: Any) -> Any:
    """Return ``task(*args, clock)`` from another process, which later tasks of `run` reuse.

    `timeout` limits the seconds for which the task keeps its `Clock` running.
    """
    try:
        request = cloudpickle.dumps((task, args))
    except (pickle.PicklingError, TypeError) as error:
        raise WorkerError(f"failed: it cannot be sent to a worker process ({error})") from None
    with _lock:
        worker = next((w for w in _workers if w.run == run and w.expiry), None)
        if worker and worker.expiry:
            worker.expiry.cancel()
            worker.expiry = None
        else:
            _workers.append(worker := _Worker(run))
    try:
        result = worker.call(request, timeout)
    except BaseException:
        _end(lambda other: other is worker)
        raise
    # On a cluster nobody says when the run is over.
    expiry = threading.Timer(_IDLE_SECONDS, lambda: _end(lambda other: other.expiry is expiry))
    expiry.daemon = True
    worker.expiry = expiry
    expiry.start()
    return result


def end_workers(run: str) -> None:
    """End the processes that `run` started here, busy or not."""
    _end(lambda worker: worker.run == run)


def _end(chosen: Callable[["_Worker"], bool]) -> None:
    with _lock:
        for worker in list(filter(chosen, _workers)):
            _workers.remove(worker)
            worker.end()


class _Worker:
    def __init__(self, run: str) -> None:
        self.run = run
        self.expiry: threading.Timer | None = None  # set while idle
        command = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)]
        process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._process = process
        self._replies = _listen(self._process.stdout, lambda: None)

    def call(self, request: bytes, timeout: float | None) -> Any:
        with suppress(OSError):  # a dead process shows in its replies
            _send(self._process.stdin, request)
        running, left = False, timeout or 0.0
        while True:
            start = time.monotonic()
            try:
                reply = self._replies.get(timeout=max(left, 0) if running and timeout else None)
            except queue.Empty:
                raise WorkerError(f"timed out: one fold took more than {timeout:g} s") from None
            if reply is None:
                raise WorkerError(
                    f"crashed: its process ended with code {self._process.wait()}, "
                    "perhaps for lack of memory"
                )
            left -= (time.monotonic() - start) * running
            kind, value = reply
            if kind == "result":
                return value
            if kind == "error":
                raise WorkerError(value)
            running = value

    def end(self) -> None:
        if self.expiry:
            self.expiry.cancel()
        if self._process.poll() is None:
            _kill_family(self._process.pid)
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """Run tasks until the parent goes away, even in the middle of one."""
    pending = _listen(requests, lambda: _kill_family(os.getpid()))
    while request := pending.get():
        try:
            task, args = pickle.loads(request)
            del request
            clock = Clock(lambda running: _send(replies, ("clock", running)))
            _send(replies, ("result", task(*args, clock)))
        except Exception as error:
            with suppress(OSError):
                _send(replies, ("error", f"failed: {type(error).__name__}: {error}"))


def _send(stream: IO[bytes], message: Any) -> None:
    pickle.dump(message, stream)
    stream.flush()


def _listen(stream: IO[bytes], on_close: Callable[[], None]) -> queue.SimpleQueue:
    """Queue the messages of `stream`, and None after the last."""
    messages: queue.SimpleQueue = queue.SimpleQueue()

    def read() -> None:
        with stream, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(stream))
        on_close()
        messages.put(None)

    threading.Thread(target=read, daemon=True).start()
    return messages


def _kill_family(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
