"""Is the score that ``skmlx train`` prints true? ``python -m benchmarks.spoilt [SET...]``.

Each data set is written to a file clean, and then spoilt in one way at a time. The command runs
with its defaults, and ``skmlx evaluate`` scores the model on new rows.
"""

import io
import re
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._data import prepared
from benchmarks._measure import print_table
from skmlx.cli import main as skmlx

SETS = ["stackoverflow", "cooking", "emotions", "noise"]
MOST_ROWS = 3000


def clean(name, rng):
    """Training and test frames, in random order, with the joined tags in the column ``tags``."""
    if name == "noise":
        X, Y, n_train = rng.normal(size=(4000, 10)), rng.random((4000, 6)) < 0.2, 1000
    else:
        X_train, Y_train, X_test, Y_test = prepared(name, raw=True)
        X, Y = np.concatenate([X_train, X_test]), np.vstack([Y_train, Y_test])
        n_train = min(len(Y_train), MOST_ROWS)
    frame = pd.DataFrame({"title": X}) if X.ndim == 1 else pd.DataFrame(X).add_prefix("x")
    frame["tags"] = [",".join(f"tag{at}" for at in np.flatnonzero(row)) or "none" for row in Y]
    frame = frame.sample(frac=1, random_state=rng, ignore_index=True)
    return frame[:n_train], frame[n_train : n_train + 2 * MOST_ROWS]


def sorted_with_id(train, test, rng):
    train = train.sort_values("tags").assign(id=np.arange(len(train)))
    return train, test.assign(id=len(train) + np.arange(len(test)))


def later_date(train, test, rng):
    def dated(frame, start):
        seconds = np.sort(rng.integers(365 * 86400, size=len(frame)))
        return frame.assign(created=pd.Timestamp(start) + pd.to_timedelta(seconds, "s"))

    return dated(train, "2024-01-01"), dated(test, "2026-01-01")


def growing_count(train, test, rng):
    def counted(frame, low, high):
        return frame.assign(views=rng.poisson(np.geomspace(low, high, len(frame))))

    return counted(train, 10, 1000), counted(test, 1000, 100_000)


def repeated_rows(train, test, rng):
    return pd.concat([train, train]).sample(frac=1, random_state=rng), test


def copy_of_the_labels(train, test, rng):
    # New rows do not have their labels yet, and so not the copy either.
    copy = train["tags"].str.upper().str.replace(",", " | ")
    return train.assign(summary=copy), test.assign(summary="")


def repeated_patients(train, test, rng):
    """Three visits of each patient, with the same labels and slightly different features."""

    def visit(frame):
        if "title" in frame:
            words = frame["title"].str.split()
            return frame.assign(title=[" ".join(rng.permutation(each)) for each in words])
        numbers = frame.drop(columns="tags")
        jitter = 0.05 * numbers.std().to_numpy() * rng.normal(size=numbers.shape)
        return (numbers + jitter).assign(tags=frame["tags"])

    ids = rng.choice(10**6, len(train) + len(test), replace=False)
    visits = [
        each.assign(patient_id=ids[: len(train)]) for each in (train, visit(train), visit(train))
    ]
    return pd.concat(visits).sample(frac=1, random_state=rng), test.assign(
        patient_id=ids[len(train) :]
    )


SPOILERS = [
    sorted_with_id,
    later_date,
    growing_count,
    repeated_rows,
    copy_of_the_labels,
    repeated_patients,
]


def figure(pattern, *arguments):
    """Run a command, and return the number that follows `pattern` in what it prints."""
    with redirect_stdout(io.StringIO()) as out:
        if skmlx(list(map(str, arguments))):
            sys.exit("The command failed.")
    return float(re.search(pattern + r"\s+([\d.]+)", out.getvalue())[1])


def printed_and_fresh(train, test):
    with tempfile.TemporaryDirectory() as folder:
        old, new, model = (Path(folder, name) for name in ("old.csv", "new.csv", "model.skmlx"))
        train.to_csv(old, index=False)
        test.to_csv(new, index=False)
        printed = figure("validated f1_micro:", "train", old, "--labels", "tags", "--out", model)
        return printed, figure("f1_micro", "evaluate", model, new)


def measure(name):
    parts = clean(name, np.random.default_rng(0))
    scores = {"clean": printed_and_fresh(*parts)}
    for spoil in SPOILERS:
        spoilt = spoil(*parts, np.random.default_rng(1))
        scores[spoil.__name__.replace("_", " ")] = printed_and_fresh(*spoilt)
    for kind, (printed, fresh) in scores.items():
        yield {
            "set": name,
            "file": kind,
            "printed": f"{printed:.3f}",
            "new rows": f"{fresh:.3f}",
            "printed - new": f"{printed - fresh:+.3f}",
            "new - clean": f"{fresh - scores['clean'][1]:+.3f}",
        }


def main(names=()):
    print_table([row for name in names or SETS for row in measure(name)])


if __name__ == "__main__":
    main(sys.argv[1:])
