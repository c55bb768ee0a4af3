"""Long work reports its steps here. They are shown only inside `showing_progress`."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

Item = TypeVar("Item")

# In seconds: how often the steps are looked at, and the least time between two lines of a step
# if it has begun a new inner step, or if it has not.
_TICK, _INNER, _REPEAT = 0.25, 2.0, 10.0


@dataclass(eq=False)
class Step:
    """A piece of work, of `total` parts if that is known. Any thread may advance it."""

    title: str
    total: int | None = None
    done: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def advance(self, parts: int = 1) -> None:
        with self._lock:
            self.done += parts

    def __str__(self) -> str:
        if self.total is not None:
            return f"{self.title} ({self.done:,} of {self.total:,})"
        return f"{self.title} ({self.done:,})" if self.done else self.title


# The running steps, outermost first. Worker threads do not inherit them, and so add none.
_RUNNING: ContextVar[list[Step] | None] = ContextVar("running_steps", default=None)


@contextmanager
def step(title: str, total: int | None = None) -> Iterator[Step]:
    """Report that the work in this block is under way."""
    current, running = Step(title, total), _RUNNING.get()
    if running is None:
        yield current
        return
    running.append(current)
    try:
        yield current
    finally:
        running.remove(current)


def tracked(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` as the parts of one step."""
    with step(title, total) as current:
        for item in items:
            yield item
            current.advance()


@contextmanager
def showing_progress(verbose: bool | int = True, delay: float = 0.0) -> Iterator[None]:
    """Write the running steps to standard error, once `delay` seconds have passed.

    Each is a plain line, so a log file reads like a terminal. A step that ends within a moment
    may not appear. An outer block that already shows progress goes on doing so.
    """
    if not verbose or _RUNNING.get() is not None:
        yield
        return
    running: list[Step] = []
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(running, finished, delay), daemon=True)
    token = _RUNNING.set(running)
    watcher.start()
    try:
        yield
    finally:
        _RUNNING.reset(token)
        finished.set()
        watcher.join()


def _watch(running: list[Step], finished: threading.Event, delay: float) -> None:
    start = shown_at = time.monotonic()
    shown: list[Step] = []
    finished.wait(delay)
    while not finished.wait(_TICK):
        steps, now = running.copy(), time.monotonic()
        if not steps:
            continue
        pause = _REPEAT if steps[-1] in shown else _INNER
        if steps[0] not in shown or now - shown_at >= pause:
            minutes, seconds = divmod(int(now - start), 60)
            line = f"[{minutes}:{seconds:02}] {': '.join(map(str, steps))}"
            print(line, file=sys.stderr, flush=True)
            shown, shown_at = steps, now
