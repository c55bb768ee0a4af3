"""fastText with one-versus-all loss; runs in the environment of ``fasttext.txt``."""

import re
import tempfile
import time
from pathlib import Path

import fasttext
import numpy as np

from benchmarks._measure import best_time

# Its default of two million buckets would make a file of 400 MB.
SETTINGS = {"loss": "ova", "wordNgrams": 2, "dim": 50, "epoch": 25, "lr": 0.5, "bucket": 200_000}


def tagger(texts, Y, test_texts):
    """Fit and predict. The times leave out cleaning the texts and writing them to a file."""
    texts, test_texts = list(map(_cleaned, texts)), list(map(_cleaned, test_texts))
    with tempfile.TemporaryDirectory() as folder:
        lines, file = Path(folder, "train.txt"), Path(folder, "model.bin")
        with lines.open("w", encoding="utf-8") as out:
            for text, row in zip(texts, Y, strict=True):
                print(*(f"__label__{at}" for at in np.flatnonzero(row)), text, file=out)
        start, start_cpu = time.perf_counter(), time.process_time()
        model = fasttext.train_supervised(str(lines), thread=2, verbose=0, **SETTINGS)
        fit, fit_cpu = time.perf_counter() - start, time.process_time() - start_cpu
        model.save_model(str(file))
        size = file.stat().st_size
    few = test_texts[:200]
    rows, _ = best_time(lambda: [model.predict(text, k=-1, threshold=0.5) for text in few])
    batch, _ = best_time(lambda: model.predict(test_texts, k=-1, threshold=0.5))
    proba = np.zeros((len(test_texts), Y.shape[1]), np.float32)
    for row, names, scores in zip(proba, *model.predict(test_texts, k=-1), strict=True):
        row[[int(name.removeprefix("__label__")) for name in names]] = scores
    times = {"fit": fit, "fit_cpu": fit_cpu, "row": rows / len(few), "batch": batch}
    return times | {"size": size, "proba": proba}


def _cleaned(text):
    """Lower case, with punctuation set apart, as in fastText's tutorial."""
    return " ".join(re.sub(r"([.!?,'/()])", r" \1 ", text).lower().split())
