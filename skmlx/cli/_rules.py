"""Hierarchies and exclusions on the command line."""

from argparse import Namespace
from typing import Any

import pandas as pd

from skmlx._runtime.display import listed, shown
from skmlx.cli._output import show_frame
from skmlx.datasets import Dataset
from skmlx.structure import ConstrainedClassifier


def rule_parameters(data: Dataset, args: Namespace) -> dict[str, Any]:
    """The rules of the file and of the options, as `ConstrainedClassifier` takes them."""
    rules = {
        "parents": data.parents,
        "exclusive": [_names("--exclusive", group, data) for group in args.exclusive],
        "exactly_one": [_names("--exactly-one", group, data) for group in args.exactly_one],
        "none_label": args.none_label and _names("--none-label", args.none_label, data),
    }
    return {name: value for name, value in rules.items() if value}


def with_rules(model: Any, data: Dataset, args: Namespace) -> Any:
    """Hold an unfitted model to the given rules, if there are any."""
    rules = rule_parameters(data, args)
    return ConstrainedClassifier(model, **rules, conditional=False) if rules else model


def show_rules(rules: pd.DataFrame, top: int, title: str = "Rules that predictions keep") -> None:
    if rules.empty:
        return
    first = rules.sort_values("source", kind="stable").head(top)  # the found ones are the news
    texts = [_sentence(*rule) for rule in zip(first["rule"], first["labels"], strict=True)]
    title += f" ({top} of {len(rules):,})" if len(rules) > top else ""
    show_frame(title, pd.DataFrame({"rule": texts, "source": first["source"]}), width=200)


def _sentence(kind: str, labels: tuple[Any, ...]) -> str:
    if kind == "implies":
        return f"{shown(labels[0])} implies {shown(labels[1])}"
    if kind == "none label":
        return f"{shown(labels[0])} excludes all other labels"
    return f"{kind} of {listed(labels, 6)}"


def _names(flag: str, text: str, data: Dataset) -> list[Any]:
    """The labels in a comma-joined list, whose names may hold commas themselves."""
    known = {str(name): name for name in data.label_names}
    parts, names = text.split(","), []
    while parts:
        spellings = [",".join(parts[:n]).strip() for n in range(len(parts), 0, -1)]
        name = next((spelling for spelling in spellings if spelling in known), None)
        if name is None:
            raise ValueError(
                f"{flag} names {shown(parts[0].strip())}, but the labels are {listed(known)}."
            )
        names.append(known[name])
        parts = parts[name.count(",") + 1 :]
    return names
