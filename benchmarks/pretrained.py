"""AutoClassifier with and without pretrained vectors: ``[few] [all] [setfit]``."""

import sys
import time

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks._data import label_names, prepared
from benchmarks._measure import print_table, run_peer
from skmlx import AutoClassifier
from skmlx.preprocessing import TextEmbedder

SETS = ["stackoverflow", "goemotions", "cooking", "reuters"]


def sample(name, n_rows):
    """Training rows with named labels, and all test rows. Labels without a row keep a column."""
    texts, Y, test_texts, Y_test = prepared(name, raw=True)
    rows = np.random.default_rng(0).permutation(len(texts))[:n_rows]
    Y = pd.DataFrame(Y[rows], columns=label_names(name))
    return [texts[row] for row in rows], Y, test_texts, Y_test


def measure(name, n_rows, pretrained):
    texts, Y, test_texts, Y_test = sample(name, n_rows)
    start = time.perf_counter()
    model = AutoClassifier(pretrained=pretrained, random_state=0).fit(texts, Y)
    seconds = time.perf_counter() - start
    return f1_score(Y_test, model.predict(test_texts), average="micro"), model.best_score_, seconds


def table(sizes):
    """Vectors are cached, so only the time of the first size includes embedding all its texts."""
    for n_rows in sizes:
        for pretrained in None, True:
            scores, estimates, seconds = np.array([measure(n, n_rows, pretrained) for n in SETS]).T
            yield {
                "rows": n_rows or "all",
                "pretrained": bool(pretrained),
                **dict(zip(SETS, scores, strict=True)),
                "mean": scores.mean(),
                "own estimates": " ".join(f"{each:.3f}" for each in estimates),
                "fit, s": " ".join(f"{each:.1f}" for each in seconds),
            }


def against_setfit(name="stackoverflow", n_rows=500):
    """SetFit's threshold is the best on a fifth of its training rows, which it holds back."""
    texts, Y, test_texts, Y_test = sample(name, n_rows)
    ours, _, seconds = measure(name, n_rows, True)
    Y = Y.to_numpy()
    peer = run_peer("sentence_transformers", "setfit", texts=texts, Y=Y, test_texts=test_texts)

    def merit(threshold):
        return f1_score(Y[peer["held_out_rows"]], peer["held_out"] > threshold, average="micro")

    predicted = peer["test"] > max(np.geomspace(0.005, 0.9, 100), key=merit)
    yield {
        "set": f"{name}, {n_rows} rows",
        "micro-F1": ours,
        "SetFit micro-F1": f1_score(Y_test, predicted, average="micro"),
        "fit, s": seconds,
        "SetFit fit, s": peer["seconds"],
        "fit ratio": peer["seconds"] / seconds,
    }


def main(*parts):
    parts = parts or ("setfit", "few", "all")
    TextEmbedder().fit()
    texts, Y, *_ = sample("cooking", 500)
    AutoClassifier(pretrained=True).fit([f"{text}!" for text in texts], Y)  # compiles
    if "setfit" in parts:
        print_table(against_setfit())
    if "few" in parts:
        print_table(table([500, 100, 2000]))
    if "all" in parts:
        print_table(table([None]))


if __name__ == "__main__":
    main(*sys.argv[1:])
