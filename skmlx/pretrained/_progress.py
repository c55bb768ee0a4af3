"""A progress bar for work that turns out to be long, on a terminal only."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

QUIET_SECONDS = 2.0


@contextmanager
def progress(n_texts: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that is told how many more texts are done."""
    started, done = time.monotonic(), 0
    bar: Any = None

    def advance(count: int) -> None:
        nonlocal bar, done
        done += count
        is_long = done < n_texts and time.monotonic() - started >= QUIET_SECONDS
        if bar is None and is_long and sys.stderr is not None and sys.stderr.isatty():
            bar = stack.enter_context(_new_bar())
            bar.add_task(f"Embedding {n_texts:,} texts", total=n_texts, completed=done)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, refresh=True)

    with ExitStack() as stack:
        yield advance


def _new_bar() -> Any:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(file=sys.stderr, force_terminal=True)
    return Progress(console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
