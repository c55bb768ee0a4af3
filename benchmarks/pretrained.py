"""AutoClassifier with and without pretrained vectors: ``[few] [all] [setfit]``."""

import sys
import time
from itertools import product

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


def measure(name, n_rows, pretrained, knows_all_labels=True):
    """Unless it `knows_all_labels`, the model misses every label that its rows lack."""
    texts, Y, test_texts, Y_test = sample(name, n_rows)
    is_known = Y.any().to_numpy() | knows_all_labels
    start = time.perf_counter()
    model = AutoClassifier(pretrained=pretrained, random_state=0).fit(texts, Y.loc[:, is_known])
    seconds = time.perf_counter() - start
    predicted = np.zeros_like(Y_test)
    predicted[:, is_known] = model.predict(test_texts)
    return f1_score(Y_test, predicted, average="micro"), model.best_score_, seconds


def table(settings):
    """Vectors are cached, so only the first fit's time includes embedding all its texts."""
    for n_rows, pretrained, knows_all_labels in settings:
        results = [measure(name, n_rows, pretrained, knows_all_labels) for name in SETS]
        scores, estimates, seconds = np.array(results).T
        yield {
            "rows": n_rows or "all",
            "pretrained": bool(pretrained),
            "labels": "all" if knows_all_labels else "those with rows",
            **dict(zip(SETS, scores, strict=True)),
            "mean": f"{scores.mean():.4f}",
            "own estimates": " ".join(f"{each:.3f}" for each in estimates),
            "fit, s": " ".join(f"{each:.1f}" for each in seconds),
        }


def against_setfit(name="stackoverflow", n_rows=500):
    """SetFit's threshold is the best on a fifth of its training rows, which it holds back."""
    texts, Y, test_texts, Y_test = sample(name, n_rows)
    texts = [f"{text} " for text in texts]  # which the cache has not seen
    start = time.perf_counter()
    model = AutoClassifier(pretrained=True, random_state=0).fit(texts, Y)
    seconds = time.perf_counter() - start
    ours = f1_score(Y_test, model.predict(test_texts), average="micro")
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
    parts = parts or ("few", "all", "setfit")
    TextEmbedder().fit()
    texts, Y, *_ = sample("cooking", 500)
    AutoClassifier(pretrained=True).fit([f"{text}!" for text in texts], Y)  # compiles
    if "few" in parts:
        print_table(table(product([500, 100, 2000], [True, None], [True, False])))
    if "all" in parts:
        print_table(table(product([None], [True, None], [True])))
    if "setfit" in parts:
        print_table(against_setfit())


if __name__ == "__main__":
    main(*sys.argv[1:])
