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
    add("--probabilities", action="store_true", help="also write each label's probability")
    add("--chunk-rows", type=positive, default=10_000, metavar="N", help="rows read at a time")


def saved_model_options(add: Any) -> None:
    add("model", type=Path, metavar="MODEL")
    add("file", type=Path, metavar="FILE")
    trust = "a type that MODEL may hold although skmlx does not know it to be safe"
    add("--trust", action="append", default=[], metavar="TYPE", help=trust)
    add("--overwrite", action="store_true", help="replace OUT if it exists")


def reading_options(add: Any) -> None:
    labels = "columns of tags, yes/no columns, or a column of classes (A,B or a glob)"
    add("--labels", metavar="L", help=labels)
    add("--ignore", metavar="COLS", help="columns that are not features (A,B or a glob)")
    add("--text", metavar="COLS", help="columns that are words although they look like numbers")
    add("--id", metavar="COL", help="column that identifies an item, or 'none'")
    add("--labels-file", type=Path, metavar="F", help="a table with the labels, joined on --id")
    add("--sep", metavar="S", help="what joins the tags, or 'none' if a cell is one name")
    add("--label-key", metavar="KEY", help="the field that names a label in a JSON object")
    case = "whether tags that differ only in letter case are different labels"
    add("--match-case", action=BooleanOptionalAction, help=case)
    parents = "the labels' hierarchy: a table of child and parent, JSON, XML, or a path a line"
    add("--parents", type=Path, metavar="F", help=parents)
    add("--path-sep", metavar="S", help="what joins the steps of a label (default: >), or 'none'")
    add("--blank", choices=["off", "unknown"], help="what a blank means in yes/no columns")
    add("--minus-one", choices=["off", "unknown"], help="what -1 means in yes/no columns")
    add("--cut", type=float, metavar="X", help="a share of votes of at least X means yes")
    add("--positive", metavar="WORDS", help="the words that mean yes in yes/no columns (A,B)")
    untagged = "rows with blank labels have no label (off), or are not labelled yet (drop)"
    add("--untagged", choices=["off", "drop"], help=untagged)
    formats = "arff, csv, tsv, parquet, jsonl, xlsx, libsvm, xmc, fasttext; in predict also text"
    add("--format", metavar="F", help=formats)
    add("--encoding", metavar="E", help="such as cp1252 or utf-16")
    add("--delimiter", metavar="D", help="what separates columns")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--quotes", action=BooleanOptionalAction, help="whether quotes enclose cells")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def rule_options(add: Any) -> None:
    groups = {"action": "append", "default": [], "metavar": "A,B"}
    add("--exclusive", **groups, help="labels of which a row has at most one; may be repeated")
    add("--exactly-one", **groups, help="labels of which a row has exactly one; may be repeated")
    add("--none-label", metavar="NAME", help="a label that excludes all others")
    find = "whether to keep the rules that hold in every training row (default: yes)"
    add("--find-rules", action=BooleanOptionalAction, default=True, help=find)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)
