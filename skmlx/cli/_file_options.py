"""The options that say how files are read and written. This file imports nothing heavy."""

from argparse import ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any


def predict_options(add: Any) -> None:
    saved_model_options(add)
    add("--out", type=Path, metavar="OUT", help="a .csv or .jsonl file (default: standard output)")
    add("--to", choices=["csv", "jsonl"], help="output format (default: by OUT's ending, or csv)")
    add("--top-k", type=positive, metavar="K", help="the K best labels, with their probabilities")
    add("--threshold", type=float, metavar="T", help="the labels that score above T")
    add("--chunk-rows", type=positive, default=10_000, metavar="N", help="rows read at a time")


def saved_model_options(add: Any) -> None:
    add("model", type=Path, metavar="MODEL")
    add("file", type=Path, metavar="FILE")
    add("--id", metavar="COL", help="column that identifies rows (default: one named id, if any)")
    trust = "a type that MODEL may hold although skmlx does not know it to be safe"
    add("--trust", action="append", default=[], metavar="TYPE", help=trust)
    add("--overwrite", action="store_true", help="replace OUT if it exists")


def reading_options(add: Any) -> None:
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


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)
