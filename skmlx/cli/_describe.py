"""skmlx describe"""

from argparse import Namespace

from skmlx._data.constraints import LabelRules
from skmlx.cli._output import say, show_figures, show_frame
from skmlx.cli._overview import show_overview
from skmlx.cli._reading import read_with_split_columns
from skmlx.cli._rules import show_rules
from skmlx.datasets import describe
from skmlx.structure import find_rules, rule_table

_WORDS = {
    "n_rows": "rows",
    "n_features": "features",
    "n_labels": "labels",
    "cardinality": "cardinality (labels per row)",
    "distinct_sets": "distinct label sets",
    "unique_sets": "sets seen only once",
    "empty_rows": "rows with no label",
    "missing_cells": "cells not annotated",
    "unused_labels": "labels that no row has",
    "mean_imbalance": "mean imbalance ratio",
    "max_imbalance": "largest imbalance ratio",
}


def run(args: Namespace) -> None:
    for path in args.files:
        data = read_with_split_columns(path, args)
        say(path, "bold")
        _, related = show_overview(data, args)
        found = describe(data, n_pairs=args.top)
        show_figures({_WORDS.get(name, name): value for name, value in found.summary().items()})
        counts = found.label_counts.head(args.top).rename_axis("label").reset_index()
        show_frame("Commonest labels", counts.assign(share=counts["rows"] / found.n_rows))
        if len(found.dependencies):
            show_frame("Strongest dependencies", found.dependencies)
        given = LabelRules.read(data.parents)
        rules = rule_table(given, find_rules(data.labels, related.joined_with(None), given))
        show_rules(rules, args.top, "Rules that hold in every row")
