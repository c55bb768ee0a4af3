"""Run a command, and turn what goes wrong into a message."""

import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from skmlx._runtime.display import printable
from skmlx._runtime.options import in_shell_words
from skmlx.cli._arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``skmlx`` with `argv`, or the process's arguments, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As standard error does, spell out what the console's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    args = parser().parse_args(argv)
    try:
        # Imported only now, so that --help is instant.
        command = import_module(f"skmlx.cli._{args.command}")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}", args)
            return command.run(args) or 0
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


def _say(text: str, args: Namespace) -> None:
    text = in_shell_words(text, vars(args))
    print("skmlx:", "\n".join(map(printable, text.split("\n"))), file=sys.stderr)
