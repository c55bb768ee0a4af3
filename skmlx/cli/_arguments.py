"""The commands and their options. This file imports nothing heavy."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from skmlx import __version__
from skmlx.cli._benchmark_options import benchmark_options, column_options
from skmlx.cli._file_options import positive, predict_options, reading_options, saved_model_options
from skmlx.cli._train_options import train_options


def parser() -> ArgumentParser:
    main = ArgumentParser(prog="skmlx", description="Multilabel classification, from your files.")
    main.add_argument("--version", action="version", version=f"skmlx {__version__}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_options in [
        ("benchmark", "compare strategies, and say which to use", benchmark_options),
        ("describe", "show how a file is read, and summarise its labels", _describe),
        ("train", "find a good model, fit it and save it", train_options),
        ("predict", "tag the rows of a file with a saved model", predict_options),
        ("evaluate", "score a saved model on a labelled file", _evaluate),
    ]:
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        add_options(command.add_argument)
        reading_options(command.add_argument_group("reading files").add_argument)
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return main


def _describe(add: Any) -> None:
    add("files", nargs="+", type=Path, metavar="FILE")
    add("--top", type=positive, default=10, metavar="N", help="labels and pairs to list (10)")
    column_options(add)


def _evaluate(add: Any) -> None:
    saved_model_options(add)
    add("--metrics", metavar="A,B", help="metrics to compute, in place of the usual ones")
    add("--errors", type=Path, metavar="OUT", help="write the worst rows to a .csv or .jsonl file")
    add("--worst", type=positive, default=100, metavar="N", help="how many of those (100)")
    add("--top", type=positive, default=15, metavar="N", help="labels to report on (15)")
