"""Omikuji with one tree; runs in the environment of ``omikuji.txt``."""

import tempfile
from pathlib import Path

import numpy as np
import omikuji
from sklearn.datasets import dump_svmlight_file

from benchmarks._measure import best_time


def tree(X, Y, X_test):
    """Omikuji trains only from a file, so the time to parse that is measured and taken off."""
    settings = omikuji.Model.default_hyper_param()
    settings.n_trees = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        with path.open("wb") as file:
            file.write(b"%d %d %d\n" % (*X.shape, Y.shape[1]))
            dump_svmlight_file(X.sorted_indices(), Y, file, multilabel=True)
        threads = omikuji._ThreadPoolHandle(2)
        name = omikuji.ffi.new("char[]", bytes(path))
        reading, _ = best_time(lambda: omikuji.lib.load_omikuji_data_set(name, threads.ptr), 0.3)
        fit, model = best_time(lambda: omikuji.Model.train_on_data(str(path), settings, 2), 2)
    rows = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X_test]
    predict, best = best_time(lambda: [model.predict(row, top_k=5) for row in rows])
    top = np.array([[label for label, _ in row] for row in best])
    return {"fit": fit - reading, "predict": predict, "top": top}
