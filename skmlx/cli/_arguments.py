"""The commands and their options. This file imports nothing heavy."""

from argparse import SUPPRESS, ArgumentParser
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
        ("explain", "show the words and columns behind a model's labels", _explain),
        ("audit", "find the labels of a file that are likely to be mistakes", _audit),
        ("suggest", "choose the unlabelled rows that would teach a model most", _suggest),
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


def _explain(add: Any) -> None:
    saved_model_options(add)
    rows = (
        "the rows to explain, by the ids or numbers that predict gives them (default: the first 5)"
    )
    add("--rows", metavar="A,B", help=rows)
    label = "a label to explain; may be repeated (default: those predicted, or else the best)"
    add("--label", action="append", metavar="NAME", help=label)
    add("--top", type=positive, default=10, metavar="N", help="words or columns for a label (10)")
    add("--out", type=Path, metavar="OUT", help="also write them to a .csv or .jsonl file")


def _audit(add: Any) -> None:
    add("file", type=Path, metavar="FILE")
    add("--out", type=Path, metavar="OUT", help="write the findings to a .csv or .jsonl file")
    add("--worst", type=positive, metavar="N", help="write only the N likeliest mistakes")
    add("--top", type=positive, default=15, metavar="N", help="findings of each kind to show (15)")
    strategy = "judge with this strategy of skmlx benchmark, such as auto (default: a linear model)"
    add("--strategy", metavar="NAME", help=strategy)
    column_options(add, time_help=SUPPRESS)  # still parsed, so that its refusal can say why
    add("--jobs", type=int, default=-1, metavar="N", help="cores to use (default: all)")
    add("--seed", type=int, default=0, metavar="N", help="seed of folds and models (default: 0)")
    add("--overwrite", action="store_true", help="replace OUT if it exists")


def _suggest(add: Any) -> None:
    saved_model_options(add)
    add("-n", type=positive, default=100, metavar="N", help="how many rows to choose (100)")
    add("--out", type=Path, metavar="OUT", help="a .csv or .jsonl file (default: standard output)")
    add("--seed", type=int, default=0, metavar="N", help="seed of the samples (default: 0)")
