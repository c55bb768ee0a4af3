"""Run a command, and turn what goes wrong into a message."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from skmlx._runtime.display import printable
from skmlx.cli._arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``skmlx`` with `argv`, or the process's arguments, and return the exit status."""
    args = parser().parse_args(argv)
    try:
        # Imported only now, so that --help is instant.
        command = import_module(f"skmlx.cli._{args.command}")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            return command.run(args) or 0
    except KeyboardInterrupt:
        resumes = args.command == "benchmark" and args.out
        _say("interrupted." + " The same command resumes." * bool(resumes))
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if args.traceback:
            raise
        if isinstance(error, OSError) and error.filename:
            _say(f"error: {error.filename}: {error.strerror}")
        else:
            _say(f"error: {error}")
        return 1


def _say(text: str) -> None:
    print("skmlx:", "\n".join(map(printable, text.split("\n"))), file=sys.stderr)
