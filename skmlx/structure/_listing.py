"""Rules as a table for people to read."""

import pandas as pd

from skmlx._data.constraints import LabelRules


def rule_table(given: LabelRules, found: LabelRules) -> pd.DataFrame:
    """One row for each rule. An implication lists the child, then the parent."""
    rows = []
    for source, rules in ("given", given), ("found", found):
        kinds = {
            "none label": [[name] for name in rules.none_label],
            "exactly one": rules.exactly_one,
            "at most one": rules.exclusive,
            "implies": [[child, p] for child, above in rules.parents.items() for p in above],
        }
        rows += [(kind, tuple(labels), source) for kind, each in kinds.items() for labels in each]
    return pd.DataFrame(rows, columns=["rule", "labels", "source"])
