"""Every estimator with its defaults, and data that all of them can learn."""

import importlib.util

import numpy as np
import pytest
from sklearn.base import clone

from skmlx import all_estimators

HAS_TENSORFLOW = importlib.util.find_spec("tensorflow") is not None
UNLIKE_REPEATED_ROWS = {
    "kNN": "a repeated row takes several of the neighbours' places, a weighted row one",
    "Neural": "repeating rows changes the mini-batches",
    "Voting": "its default members include neighbours",
    "SetDecoding": "the folds that calibrate its default model count rows",
    "BoostedTrees": "bins, samples and the size of a leaf count rows",
    "Forest": "bins and the size of a leaf count rows",
    "Auto": "repeating rows changes the folds",
    "Selective": "the model that is kept is that of a fold, and repeating rows changes the folds",
}


def default(cls):
    """The estimator as it comes, but seeded; the slow ones are scaled down for the many fits."""
    small = {"hidden_layer_sizes": (16,), "dropout": 0, "epochs": 30, "learning_rate": 0.03}
    quick = {"NeuralClassifier": small, "NeuralTextClassifier": small}
    model = cls(**(quick | {"AutoClassifier": {"effort": "fast"}}).get(cls.__name__, {}))
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def solved_tightly(model):
    """A copy in which every linear solver runs to the limit of its precision."""
    model, params = clone(model), model.get_params(deep=False)
    if "tol" in params:
        return model.set_params(tol=1e-14)
    levels = {"estimator", "final_estimator"} & set(params)
    return model.set_params(**{f"{level}__tol": 1e-14 for level in levels})


def estimator_classes():
    no_extra = pytest.mark.skipif(not HAS_TENSORFLOW, reason="needs the neural extra")
    return [
        pytest.param(cls, id=name, marks=[no_extra] if name.startswith("Neural") else [])
        for name, cls in all_estimators()
    ]


def takes_text(model):
    return type(model).__name__ == "NeuralTextClassifier"


def learnable(model, n_labels=4, n_rows=120, seed=0):
    """Each label shows plainly in two features of its own, or in a word of its own."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((n_rows, n_labels)) < 0.35).astype(np.int64)
    return features_for(model, Y, seed), Y


def features_for(model, Y, seed=0):
    if takes_text(model):
        words = [" ".join(f"word{at}" for at in np.flatnonzero(row)) + " text" for row in Y]
        return np.array(words, dtype=object)
    noise = np.random.default_rng(seed).normal(scale=0.15, size=(len(Y), 2 * Y.shape[1]))
    return np.hstack([Y, Y]) + noise
