"""Oversampling against tuned thresholds, by macro-F1: ``python -m benchmarks.sampling [SET]``."""

import sys
import warnings

import numpy as np

from benchmarks._data import prepared
from benchmarks._measure import print_table
from skmlx import LinearClassifier, TunedThresholdClassifier
from skmlx.metrics import f1_score
from skmlx.sampling import MLSMOTE, RandomOverSampler

SETS = ["birds", "yeast", "enron", "medical", "bibtex", "reuters"]
SEEDS = range(3)


def macro_f1(name):
    """Means over the seeds, on the test rows, with the default linear model."""
    X, Y, X_test, Y_test = prepared(name)

    def score(model, rows):
        return f1_score(Y_test, model.fit(*rows).predict(X_test), average="macro")

    runs = []
    for seed in SEEDS:
        copied = RandomOverSampler(random_state=seed).fit_resample(X, Y)
        synthetic = MLSMOTE(random_state=seed).fit_resample(X, Y)
        tuned = TunedThresholdClassifier(scoring="f1_macro", random_state=seed)
        runs.append(
            {
                "plain": score(LinearClassifier(), (X, Y)),
                "random": score(LinearClassifier(), copied),
                "MLSMOTE": score(LinearClassifier(), synthetic),
                "tuned": score(tuned, (X, Y)),
                "random, tuned": score(tuned, copied),
                "MLSMOTE, tuned": score(tuned, synthetic),
            }
        )
    return {"set": name} | {way: float(np.mean([run[way] for run in runs])) for way in runs[0]}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(macro_f1(name) for name in sys.argv[1:] or SETS)
