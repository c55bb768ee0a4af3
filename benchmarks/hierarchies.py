"""AutoClassifier with a hierarchy: ``python -m benchmarks.hierarchies [SET...]``."""

import sys
import time

from benchmarks._data import hierarchy
from benchmarks._measure import print_table
from skmlx import AutoClassifier, metrics
from skmlx.datasets import make_multilabel
from skmlx.structure import add_ancestors

# Pooled average precision of C-HMCNN (Giunchiglia and Lukasiewicz 2020).
PUBLISHED = {"cellcycle_FUN": 0.255, "derisi_FUN": 0.195, "eisen_FUN": 0.306, "eisen_GO": 0.455}
IMAGES = ["ImCLEF07A", "Diatoms"]


def fitted(train, scoring="f1_micro", *, with_parents):
    rules = {"parents": train.parents} if with_parents else {"find_rules": False}
    start = time.perf_counter()
    model = AutoClassifier(scoring, random_state=0, **rules).fit(train.X, train.labels)
    return model, time.perf_counter() - start


def n_broken(model, test):
    return metrics.broken_rules(model.predict(test.X), test.parents, labels=model.label_names_)


def against_published(name):
    train, test = hierarchy(name)
    counted = ~train.Y.all(axis=0)  # the published figures leave out the three roots of GO

    def precision(model):
        proba = model.predict_proba(test.X)[:, counted]
        return f"{metrics.average_precision_score(test.Y[:, counted], proba, average='micro'):.4f}"

    flat, _ = fitted(train, with_parents=False)
    model, seconds = fitted(train, with_parents=True)
    return {
        "set": name,
        "C-HMCNN": PUBLISHED[name],
        "flat": precision(flat),
        "with parents": precision(model),
        "fit, s": seconds,
        "broken rules, flat": n_broken(flat, test),
        "broken rules, with parents": n_broken(model, test),
    }


def against_flat(name, scoring):
    train, test = hierarchy(name)
    (flat, _), (model, _) = (fitted(train, scoring, with_parents=each) for each in (False, True))
    scorer = metrics.get_scorer(scoring)
    return {
        "set": name,
        "metric": scoring,
        "flat": f"{scorer(flat, test.X, test.labels):.4f}",
        "with parents": f"{scorer(model, test.X, test.labels):.4f}",
        "broken rules, flat": n_broken(flat, test),
        "broken rules, with parents": n_broken(model, test),
    }


def main(names=()):
    X, Y = make_multilabel(200, random_state=0)
    parents = {0: 1, 2: 1}
    AutoClassifier("f1_macro", parents=parents).fit(X, add_ancestors(Y, parents))  # compile
    names = names or [*PUBLISHED, *IMAGES]
    print_table(against_published(name) for name in names if name in PUBLISHED)
    scorings = "f1_micro", "f1_macro"
    print_table(against_flat(name, each) for name in names if name in IMAGES for each in scorings)


if __name__ == "__main__":
    main(sys.argv[1:])
