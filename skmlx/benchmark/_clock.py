"""A stopwatch that stands still while numba compiles."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from numba.core import event

from skmlx._runtime.workers import set_deadline

Result = TypeVar("Result")


class Clock(event.Listener):
    """Times calls. A worker process is ended once they add up to more than `timeout`."""

    def __init__(self, timeout: float | None = None) -> None:
        self._timeout = timeout
        self._lock = threading.Lock()
        self._pauses = 1
        self._elapsed = self._started = 0.0

    def time(self, call: Callable[[], Result]) -> tuple[Result, float]:
        """Return the result of `call` and the seconds it took, compilation aside."""
        before = self._elapsed
        # This lock is also held while compiled code is loaded from the disk cache.
        with event.install_listener("numba:compiler_lock", self):
            self.on_end()
            try:
                result = call()
            finally:
                self.on_start()
        return result, self._elapsed - before

    def on_start(self, compilation: event.Event | None = None) -> None:
        """Pause. Pauses nest, and may come from several threads."""
        with self._lock:
            self._pauses += 1
            if self._pauses == 1:
                self._elapsed += time.perf_counter() - self._started
                set_deadline(None)

    def on_end(self, compilation: event.Event | None = None) -> None:
        """End a pause."""
        with self._lock:
            self._pauses -= 1
            if self._pauses == 0:
                set_deadline(None if self._timeout is None else self._timeout - self._elapsed)
                self._started = time.perf_counter()
