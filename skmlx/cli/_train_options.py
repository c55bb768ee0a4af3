"""The options of skmlx train. This file imports nothing heavy."""

from argparse import ArgumentTypeError
from contextlib import suppress
from pathlib import Path
from typing import Any

from skmlx.cli._benchmark_options import column_options, pretrained_options
from skmlx.cli._file_options import positive, rule_options


def train_options(add: Any) -> None:
    add("files", nargs="+", type=Path, metavar="FILE", help="one or more files, read as one")
    add("--out", type=Path, required=True, metavar="MODEL", help="where to save the model")
    add("--metric", default="f1_micro", metavar="M", help="what to be good at (default: f1_micro)")
    add("--effort", choices=["fast", "normal", "best"], default="normal", help="how much to try")
    strategy = "train this strategy of skmlx benchmark, such as its winner (default: auto)"
    add("--strategy", default="auto", metavar="NAME", help=strategy)
    add("--base", default="logistic", metavar="NAME", help="its base model, as in skmlx benchmark")
    for name, promise in [
        ("precision", "this share of the predicted labels is right"),
        ("recall", "this share of the true labels is found, on average"),
        ("accuracy", "this share of the rows that are not marked for review is wholly right"),
    ]:
        add(f"--min-{name}", type=_share, metavar="P", help=f"promise that {promise}")
    column_options(add)
    pretrained_options(add)
    rule_options(add)
    add("--jobs", type=int, default=-1, metavar="N", help="cores to use (default: all)")
    add("--seed", type=int, default=0, metavar="N", help="seed of folds and models (default: 0)")
    add("--top", type=positive, default=15, metavar="N", help="labels to report on (15)")
    add("--overwrite", action="store_true", help="replace MODEL if it exists")


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise ArgumentTypeError(f"must be a number above 0 and below 1, such as 0.9, not {text!r}")
