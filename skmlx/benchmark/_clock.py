"""A stopwatch that stands still while numba compiles."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Clock:
    """Times calls, and tells `on_switch` whenever it starts (True) or stops (False)."""

    def __init__(self, on_switch: Callable[[bool], None] = lambda running: None) -> None:
        self._on_switch = on_switch
        self._lock = threading.Lock()
        self._holds = 1
        self._elapsed = self._started = 0.0

    def time(self, call: Callable[[], Result]) -> tuple[Result, float]:
        """Return the result of `call` and the seconds it took, compilation aside."""
        from numba.core import event

        clock = self

        class Compilation(event.Listener):
            def on_start(self, _: Any) -> None:
                clock._stop()

            def on_end(self, _: Any) -> None:
                clock._start()

        self._elapsed = 0.0
        # This lock is also held while compiled code is loaded from the disk cache.
        with event.install_listener("numba:compiler_lock", Compilation()):
            self._start()
            try:
                result = call()
            finally:
                self._stop()
        return result, self._elapsed

    def _start(self) -> None:
        with self._lock:
            self._holds -= 1
            if self._holds == 0:
                self._on_switch(True)
                self._started = time.perf_counter()

    def _stop(self) -> None:
        with self._lock:
            self._holds += 1
            if self._holds == 1:
                self._elapsed += time.perf_counter() - self._started
                self._on_switch(False)
