"""The command line: arguments in, output out."""

from skmlx.cli._main import main

__all__ = ["main"]
