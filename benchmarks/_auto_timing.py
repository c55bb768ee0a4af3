"""Time the `AutoClassifier` of whichever skmlx is imported, so two releases are treated alike."""

import tempfile
from pathlib import Path

import pandas as pd

import skmlx
from benchmarks._measure import best_time

_SINGLE_ROWS = 50


def tagger(texts, Y, names, test_texts, effort="normal"):
    """Fit and predict on two threads. A small fit goes first, to load or compile the kernels."""
    Y = pd.DataFrame(Y, columns=names)
    model = skmlx.AutoClassifier(effort=effort, n_jobs=2, random_state=0)
    model.fit(texts[:1000], Y[:1000]).predict(test_texts[:1])
    fit, _ = best_time(lambda: model.fit(texts, Y), seconds=10, repeats=2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.skmlx")
        skmlx.save(model, path)
        size, model = path.stat().st_size, skmlx.load(path)
    batch, sets = best_time(lambda: model.predict(test_texts), seconds=3)
    # Both releases get as long: seven quick rounds can all fall in one slow moment of the machine.
    singles = [[text] for text in test_texts[:_SINGLE_ROWS]]
    rows, _ = best_time(lambda: list(map(model.predict, singles)), seconds=3, repeats=1000)
    return {"fit": fit, "size": size, "row": rows / _SINGLE_ROWS, "batch": batch, "sets": sets}
