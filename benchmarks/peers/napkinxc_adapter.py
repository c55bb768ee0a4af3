"""napkinXC's probabilistic label tree; runs in the environment of ``napkinxc.txt``."""

import tempfile

import numpy as np
from napkinxc.models import PLT

from benchmarks._measure import best_time


def tree(X, Y, X_test):
    X, X_test = (part.sorted_indices().astype(np.float32) for part in (X, X_test))
    labels = [row.indices.tolist() for row in Y]
    with tempfile.TemporaryDirectory() as folder:
        model = PLT(folder, threads=2, seed=1)
        fit, _ = best_time(lambda: model.fit(X, labels))
        model.predict(X_test[:2], top_k=5)  # loads the model
        predict, top = best_time(lambda: model.predict(X_test, top_k=5))
    return {"fit": fit, "predict": predict, "top": np.array(top)}
