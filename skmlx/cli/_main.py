"""Run a command, and turn what goes wrong into a message."""

import gc
import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from skmlx._runtime.display import printable
from skmlx._runtime.options import in_shell_words
from skmlx._runtime.progress import showing_progress
from skmlx.cli._arguments import parser

_COMPILING = "compiling for this machine. It takes some seconds, and later runs use the result."
# A command that ends sooner shows no progress.
_QUIET_SECONDS = 3.0
# Collect garbage after this many new objects. A model and its kernels bring imports of their own.
_YOUNG_OBJECTS = 20_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``skmlx`` with `argv`, or the process's arguments, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As standard error does, spell out what the console's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    args = parser().parse_args(argv)
    try:
        with _lasting_objects(owns_process=argv is None):
            # Imported only now, so that --help is instant.
            command = import_module(f"skmlx.cli._{args.command}")
        return _run(command, args)
    except KeyboardInterrupt:
        resumes = args.command == "benchmark" and args.out
        _say("interrupted. The same command resumes." if resumes else "interrupted.", args)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if args.traceback:
            raise
        if isinstance(error, OSError) and error.filename:
            _say(f"error: {error.filename}: {error.strerror}", args)
        else:
            _say(f"error: {error}", args)
        return 1
    finally:
        if argv is None:
            gc.freeze()  # or the interpreter searches every object for cycles as it exits


def _run(command: ModuleType, args: Namespace) -> int:
    from skmlx._runtime.jit import on_first_compilation

    with (
        warnings.catch_warnings(),
        on_first_compilation(lambda: _say(_COMPILING, args)),
        showing_progress(delay=_QUIET_SECONDS),
    ):
        warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}", args)
        return command.run(args) or 0


@contextmanager
def _lasting_objects(owns_process: bool) -> Iterator[None]:
    """Hide what the block makes from the garbage collector, which slows imports by a fifth."""
    if not owns_process:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.enable()


def _say(text: str, args: Namespace) -> None:
    text = in_shell_words(text, vars(args))
    print("skmlx:", "\n".join(map(printable, text.split("\n"))), file=sys.stderr)
