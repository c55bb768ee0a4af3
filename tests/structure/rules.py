"""Random rules, and a plain-Python reading of them to test against."""

from itertools import product

import numpy as np
from hypothesis import strategies as st

from skmlx._data.constraints import LabelRules

PARENTS = {
    "cat": "pet",
    "dog": "pet",
    "pet": "animal",
    "fox": "animal",
    "tabby": ["cat", "striped"],
}
RULES = {
    "parents": PARENTS,
    "exclusive": [["cat", "dog"]],
    "exactly_one": [["day", "night", "nothing"]],
    "none_label": "nothing",
}


def ancestors(label, parents):
    above = parents.get(label, [])
    return set(above).union(*(ancestors(parent, parents) for parent in above))


def is_allowed(on, rules):
    parents = rules.parents
    if any(not ancestors(label, parents) <= on for label in on):
        return False
    if any(len(on & set(group)) > 1 for group in rules.exclusive + rules.exactly_one):
        return False
    for group in rules.exactly_one:
        shared = set.intersection(*(ancestors(label, parents) for label in group))
        if shared <= on and not on & set(group):
            return False
    for none in on & set(rules.none_label):
        others = on - {none} - ancestors(none, parents)
        if any(none not in ancestors(other, parents) for other in others):
            return False
    return True


def allowed_sets(n_labels, rules):
    every = np.array(list(product([False, True], repeat=n_labels)))
    return every[[is_allowed(set(np.flatnonzero(row).tolist()), rules) for row in every]]


@st.composite
def random_rules(draw, n_labels):
    order = draw(st.permutations(range(n_labels)))
    parents = {
        order[at]: draw(st.lists(st.sampled_from(order[:at]), max_size=2))
        for at in draw(st.sets(st.integers(1, n_labels - 1)))
    }
    group = st.lists(st.sampled_from(order), min_size=2, max_size=4, unique=True)
    exclusive, exactly_one = draw(st.lists(group, max_size=3)), draw(st.lists(group, max_size=2))
    none_label = draw(st.lists(st.sampled_from(order), max_size=1))
    return LabelRules.read(parents, exclusive, exactly_one, none_label)


def animals(n_rows=240, seed=0):
    """Noisy features, and tags that keep `RULES`."""
    rng = np.random.default_rng(seed)
    kinds = [
        [],
        ["animal"],
        ["animal", "fox"],
        ["animal", "pet", "dog"],
        ["animal", "pet", "cat"],
        ["animal", "pet", "dog", "fox"],
        ["animal", "pet", "cat", "tabby", "striped"],
        ["striped"],
    ]
    kind, is_day = rng.integers(len(kinds), size=n_rows), rng.random(n_rows) < 0.5
    tags = [
        [*kinds[at], "day" if day else "night"] if at else ["nothing"]
        for at, day in zip(kind, is_day, strict=True)
    ]
    X = np.column_stack([np.eye(len(kinds))[kind], is_day])
    return X + rng.normal(scale=0.6, size=X.shape), tags
