"""Five stratified folds, against iterative-stratification: time and label balance."""

import numpy as np

from benchmarks._data import prepared
from benchmarks._measure import best_time, print_table, run_peer
from skmlx.model_selection import MultilabelStratifiedKFold

SETS = ["emotions", "enron", "bibtex", "imdb", "delicious"]
SEEDS = range(3)


def balance(Y, tests):
    """Mean gaps to a label's overall frequency, in rows and relative; and the spread of sizes."""
    sizes = np.array([len(test) for test in tests])
    counts = np.array([Y[test].sum(axis=0) for test in tests])
    expected = np.outer(sizes, Y.mean(axis=0))
    gaps = np.abs(counts - expected)
    return gaps.mean(), (gaps / expected).mean(), np.ptp(sizes)


def ours(Y, seed):
    splitter = MultilabelStratifiedKFold(5, shuffle=True, random_state=seed)
    return best_time(lambda: [test for _, test in splitter.split(Y, Y)], seconds=0.3)


def compare(name):
    _, Y_train, _, Y_test = prepared(name)
    Y = np.vstack([Y_train, Y_test])
    Y = Y[:, Y.any(axis=0)]
    ours(Y[:10], 0)
    results = {
        "peer": run_peer("iterstrat", "folds", Y=Y, seeds=list(SEEDS)),
        "skmlx": [ours(Y, seed) for seed in SEEDS],
    }
    times = {who: min(seconds for seconds, _ in runs) for who, runs in results.items()}
    row = {"set": name, **{f"{who} s": t for who, t in times.items()}}
    row["speed-up"] = times["peer"] / times["skmlx"]
    gaps = [np.mean([balance(Y, tests) for _, tests in runs], axis=0) for runs in results.values()]
    for title, peer, own in zip(["gap, rows", "gap, relative", "size spread"], *gaps, strict=True):
        row[title] = f"{peer:.3g} / {own:.3g}"
    return row


if __name__ == "__main__":
    print_table([compare(name) for name in SETS])
