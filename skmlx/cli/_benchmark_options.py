"""The options of skmlx benchmark. This file imports nothing heavy."""

from argparse import ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from skmlx.cli._file_options import positive

_STRATEGIES = (
    "names joined by commas, or 'all'. Default: relevance, chain, powerset, output-code, neural. "
    "Also: chain-ensemble, rakel, partition, stacking, voting, embedding, mlknn, brknn, "
    "label-tree, boosted-trees, term-weighted, label-text, auto"
)
_BASES = (
    "base model, where one is taken: logistic (default), svm, tree, forest, extra-trees, boosting"
)
_TIME = "train on rows that are earlier in COL, test on later ones"


def benchmark_options(add: Any) -> None:
    add("files", nargs="*", type=Path, metavar="FILE", help="data sets; with none, generated data")
    split = "test on this file, not on folds; repeat it for each FILE"
    add("--test", action="append", type=Path, default=[], metavar="F", help=split)
    add("--strategies", metavar="A,B", help=_STRATEGIES)
    add("--base", default="logistic", metavar="NAME", help=_BASES)
    add(
        "--peers", action="store_true", help="add scikit-learn's and scikit-multilearn's strategies"
    )
    add("--cv", type=positive, metavar="K", help="number of folds or periods (default: 5)")
    column_options(add)
    pretrained_options(add)
    add("--metric", default="f1_micro", metavar="M", help="decides the verdict (default: f1_micro)")
    tune = (
        "tune every strategy's thresholds for M by inner folds, or none "
        "(default: each gets the better of its own rule and one tuned threshold)"
    )
    add("--tune-thresholds", action=BooleanOptionalAction, help=tune)
    add("--timeout", type=float, metavar="SECONDS", help="limit for one strategy on one fold")
    jobs = "fit N models at once, on one core each (default: one model, on all cores)"
    add("--jobs", type=int, metavar="N", help=jobs)
    add("--scheduler", metavar="ADDRESS", help="spread the work over this Dask cluster")
    add("--seed", type=int, default=0, metavar="N", help="seed of folds and models (default: 0)")
    out = "write report.html and results.csv, .tex and .json; the same command then resumes"
    add("--out", type=Path, metavar="DIR", help=out)
    add("--overwrite", action="store_true", help="replace another run's results in DIR")


def pretrained_options(add: Any) -> None:
    model = (
        "also read text with a pretrained encoder: a name on the Hugging Face Hub or a folder "
        "(default: Xenova/all-MiniLM-L6-v2, a download of 23 MB)"
    )
    add("--pretrained", nargs="?", const=True, type=_model, metavar="MODEL", help=model)
    meanings = "a table of label and description; a described label needs no rows"
    add("--descriptions", type=Path, metavar="FILE", help=meanings)


def _model(text: str) -> str:
    if Path(text).is_file():
        raise ArgumentTypeError(f"{text} is a file, not a model. Put data files before this option")
    return text


def column_options(add: Any, time_help: str = _TIME) -> None:
    add("--groups", metavar="COL", help="keep rows with the same value of COL in one fold")
    add("--time", metavar="COL", help=time_help)
    keep = "columns that are features although they look like ids or copies of the labels (A,B)"
    add("--keep", metavar="COLS", help=keep)
    day_first = "whether a date such as 03/04/2024 begins with the day"
    add("--day-first", action=BooleanOptionalAction, help=day_first)
