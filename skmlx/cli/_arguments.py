"""The commands and their options. This file imports nothing heavy."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from skmlx import __version__

_STRATEGIES = (
    "names joined by commas, or 'all'. Default: relevance, chain, powerset, output-code, neural. "
    "Also: chain-ensemble, rakel, partition, stacking, voting, embedding, mlknn, brknn, "
    "label-tree, auto"
)
_BASES = (
    "base model, where one is taken: logistic (default), svm, tree, forest, extra-trees, boosting"
)


def parser() -> ArgumentParser:
    main = ArgumentParser(prog="skmlx", description="Multilabel classification, from your files.")
    main.add_argument("--version", action="version", version=f"skmlx {__version__}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_options in [
        ("benchmark", "compare strategies, and say which to use", _benchmark),
        ("describe", "summarise the labels of a file", _describe),
        ("train", "find a good model, fit it and save it", _train),
        ("predict", "tag the rows of a file with a saved model", _predict),
        ("evaluate", "score a saved model on a labelled file", _evaluate),
    ]:
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        add_options(command.add_argument)
        _reading(command.add_argument_group("reading files").add_argument)
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return main


def _benchmark(add: Any) -> None:
    add("files", nargs="*", type=Path, metavar="FILE", help="data sets; with none, generated data")
    split = "test on this file, not on folds; repeat it for each FILE"
    add("--test", action="append", type=Path, default=[], metavar="F", help=split)
    add("--strategies", metavar="A,B", help=_STRATEGIES)
    add("--base", default="logistic", metavar="NAME", help=_BASES)
    add(
        "--peers", action="store_true", help="add scikit-learn's and scikit-multilearn's strategies"
    )
    add("--cv", type=_positive, metavar="K", help="number of stratified folds (default: 5)")
    add("--groups", metavar="COL", help="keep rows with the same value of COL in one fold")
    add("--metric", default="f1_micro", metavar="M", help="decides the verdict (default: f1_micro)")
    add("--tune-thresholds", action="store_true", help="tune all strategies' thresholds for M")
    add("--timeout", type=float, metavar="SECONDS", help="limit for one strategy on one fold")
    jobs = "fit N models at once, on one core each (default: one model, on all cores)"
    add("--jobs", type=int, metavar="N", help=jobs)
    add("--scheduler", metavar="ADDRESS", help="spread the work over this Dask cluster")
    add("--seed", type=int, default=0, metavar="N", help="seed of folds and models (default: 0)")
    out = "write report.html, results.csv and results.json; the same command then resumes"
    add("--out", type=Path, metavar="DIR", help=out)
    add("--overwrite", action="store_true", help="replace another run's results in DIR")


def _describe(add: Any) -> None:
    add("files", nargs="+", type=Path, metavar="FILE")
    add("--top", type=_positive, default=10, metavar="N", help="labels and pairs to list (10)")


def _train(add: Any) -> None:
    add("file", type=Path, metavar="FILE")
    add("--out", type=Path, required=True, metavar="MODEL", help="where to save the model")
    add("--metric", default="f1_micro", metavar="M", help="what to be good at (default: f1_micro)")
    add("--effort", choices=["fast", "normal", "best"], default="normal", help="how much to try")
    add("--jobs", type=int, default=-1, metavar="N", help="cores to use (default: all)")
    add("--seed", type=int, default=0, metavar="N", help="seed of folds and models (default: 0)")
    add("--top", type=_positive, default=15, metavar="N", help="labels to report on (15)")
    add("--overwrite", action="store_true", help="replace MODEL if it exists")


def _predict(add: Any) -> None:
    _saved_model(add)
    add("--out", type=Path, metavar="OUT", help="a .csv or .jsonl file (default: standard output)")
    add("--to", choices=["csv", "jsonl"], help="output format (default: by OUT's ending, or csv)")
    add("--top-k", type=_positive, metavar="K", help="the K best labels, with their probabilities")
    add("--threshold", type=float, metavar="T", help="the labels that score above T")
    add("--chunk-rows", type=_positive, default=10_000, metavar="N", help="rows read at a time")


def _evaluate(add: Any) -> None:
    _saved_model(add)
    add("--metrics", metavar="A,B", help="metrics to compute, in place of the usual ones")
    add("--errors", type=Path, metavar="OUT", help="write the worst rows to a .csv or .jsonl file")
    add("--worst", type=_positive, default=100, metavar="N", help="how many of those (100)")
    add("--top", type=_positive, default=15, metavar="N", help="labels to report on (15)")


def _saved_model(add: Any) -> None:
    add("model", type=Path, metavar="MODEL")
    add("file", type=Path, metavar="FILE")
    add("--id", metavar="COL", help="column that identifies rows (default: one named id, if any)")
    trust = "a type that MODEL may hold although skmlx does not know it to be safe"
    add("--trust", action="append", default=[], metavar="TYPE", help=trust)
    add("--overwrite", action="store_true", help="replace OUT if it exists")


def _reading(add: Any) -> None:
    labels = "a column of joined tags or of classes, or yes/no columns (A,B or a glob)"
    add("--labels", metavar="L", help=labels)
    add("--ignore", metavar="COLS", help="columns that are not features (A,B or a glob)")
    add("--text", metavar="COLS", help="columns that are words although they look like numbers")
    add("--sep", metavar="S", help="what joins the tags")
    add("--format", metavar="F", help="arff, csv, tsv, parquet, jsonl, xlsx, libsvm, xmc, fasttext")
    add("--encoding", metavar="E", help="such as cp1252 or utf-16")
    add("--delimiter", metavar="D", help="what separates columns")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)
