"""Generated data for the stored models, and the record of what a model gave for some rows.

This file also runs under earlier releases, so it uses nothing of skmlx but its public calls.
"""

import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

import skmlx

N_TRAINING, N_CHECKED = 60, 12
TAGS = np.array(["c++", "sql", "café", "日本語"])
WORDS = [
    ["C++", "vector<int>", "template", "std::sort", "don't"],
    ["SQL", "join", "node.js", ".NET", "C#"],
    ["Café", "crème", "STRASSE", "Straße", "ﬁn", "हिन्दी"],
    ["日本語の質問", "ภาษาไทย", "한국어", "😀", "Ελληνικά"],
]
FILLERS = ["how", "to", "the", "a,", "why?", "<b>help</b>", "3.14", "a_b-c", "x" * 30, "&amp;"]


def sample(features, target):
    """Return the training features, the training target, and other rows to predict."""
    rng = np.random.default_rng(0)
    Y = (rng.random((N_TRAINING + N_CHECKED, len(TAGS))) < 0.4).astype(np.int64)
    X = _features(features, Y, rng)
    return X[:N_TRAINING], _target(target, Y[:N_TRAINING]), X[N_TRAINING:]


def _features(kind, Y, rng):
    numbers = np.hstack([Y, Y[:, :2] ^ Y[:, 2:]]) + rng.normal(scale=0.4, size=(len(Y), 6))
    if kind == "dense":
        numbers[-1, 0] = 1e4  # far outside the training range, where a scaler may clip
        return numbers
    if kind == "float32":
        return numbers.astype(np.float32)
    if kind == "gaps":
        return np.where(rng.random(numbers.shape) < 0.1, np.nan, numbers * 100)
    if kind in ("sparse", "wide"):
        width = 40 if kind == "sparse" else 520
        rates = np.full((len(Y), width), 1.5 / width)
        rates[:, :8] += np.hstack([Y, Y]) * (0.2 if kind == "sparse" else 1)
        return sparse.csr_matrix(rng.poisson(rates).astype(np.float64))
    if kind in ("texts", "long texts"):
        return _texts(Y, rng, n_fillers=3 if kind == "texts" else 70)
    if kind == "numbers frame":
        return pd.DataFrame(numbers, columns=["a", "b", "größe", "d", "e", "f"])
    frame = _table(Y, numbers, rng)
    if kind == "table":
        return frame
    if kind == "sparse frame":
        return frame.assign(clicks=pd.arrays.SparseArray(3.0 * Y[:, 0], fill_value=0.0))
    return frame.assign(title=_texts(Y, rng, n_fillers=3), body=_texts(Y, rng, n_fillers=6))


def _texts(Y, rng, n_fillers):
    texts = []
    for row in Y:
        words = [word for at in np.flatnonzero(row) for word in rng.choice(WORDS[at], 2)]
        words += [*rng.choice(FILLERS, n_fillers), rng.choice(WORDS[rng.integers(len(WORDS))])]
        texts.append(" ".join(rng.permutation(words)))
    return [*texts[:-2], "", "Unseen wörds, SQL\tand ＳＱＬ"]  # noqa: RUF001


def _table(Y, numbers, rng):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta((200 * numbers[:, 1]).round(), unit="D")
    frame = pd.DataFrame(
        {
            "größe": numbers[:, 0],
            "opened": days,
            "closed": days.strftime("%Y-%m-%dT10:30:00"),
            "plan": np.where(numbers[:, 2] > 0.5, "payé", "free"),
            "grade": pd.Categorical(Y[:, 3] + Y[:, 0]),
            "urgent": numbers[:, 3] > 0.5,
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    for name in "größe", "opened", "closed", "plan":
        frame[name] = frame[name].mask(rng.random(len(Y)) < 0.15)
    frame.loc[len(Y) - 1, ["größe", "plan", "empty"]] = [1e4, "unseen", 2.0]
    return frame


def _target(kind, Y):
    if kind == "matrix":
        return Y
    if kind == "one label":
        return Y[:, :1].astype(bool)
    if kind == "tags":
        return [TAGS[row == 1].tolist() for row in Y]
    if kind == "constant":
        return pd.DataFrame(Y[:, :2], columns=TAGS[:2]).assign(never=0, always=1, last=Y[:, 3])
    if kind == "unannotated":
        return np.where(np.arange(Y.size).reshape(Y.shape) % 7 == 0, np.nan, Y)
    if kind == "two classes":
        return np.array(["no", "sí"])[Y[:, 0]]
    return 10 * (Y[:, 0] + 2 * Y[:, 1])


def rows_to_json(X):
    if sparse.issparse(X):
        rows = X.tocoo()
        cells = [rows.data.tolist(), rows.row.tolist(), rows.col.tolist()]
        return {"cells": cells, "shape": X.shape}
    if isinstance(X, np.ndarray):
        return {"array": X.tolist(), "dtype": X.dtype.name}
    if isinstance(X, list):
        return {"texts": X}
    dtypes = {name: str(dtype) for name, dtype in X.dtypes.items() if str(dtype) != "str"}
    dates = {name: X[name].dt.strftime("%Y-%m-%d") for name in X.select_dtypes("datetime")}
    return {"columns": X.assign(**dates).to_dict("list"), "dtypes": dtypes}


def rows_from_json(stored):
    if "cells" in stored:
        values, rows, columns = stored["cells"]
        return sparse.csr_matrix((values, (rows, columns)), tuple(stored["shape"]))
    if "array" in stored:
        return np.array(stored["array"], stored["dtype"])
    if "texts" in stored:
        return stored["texts"]
    mostly_zero = pd.SparseDtype(np.float64, 0.0)
    dtypes = {
        name: mostly_zero if dtype.startswith("Sparse") else dtype
        for name, dtype in stored["dtypes"].items()
    }
    return pd.DataFrame(stored["columns"]).astype(dtypes)


def outputs(model, X):
    """Everything that a model says about the rows `X`, in a form that JSON can hold."""
    if hasattr(model, "fit_resample"):  # it says nothing about new rows, so this is its state
        names = "minority_labels_", "sample_indices_", "groups_"
        return {name: getattr(model, name).tolist() for name in names}
    sets = model.predict(X)
    found = {"sets": (sets.toarray() if sparse.issparse(sets) else sets).tolist()}
    found["form"] = [type(sets).__name__, sets.dtype.kind]
    if hasattr(model, "predict_proba"):
        found["probabilities"] = model.predict_proba(X).tolist()
    if hasattr(model, "decision_function"):
        found["margins"] = model.decision_function(X).tolist()
    if hasattr(model, "predict_top_k"):
        labels, scores = model.predict_top_k(X, min(2, model.n_labels_))
        found |= {"top labels": labels.tolist(), "top scores": scores.tolist()}
    found["names"] = [sorted(row) for row in skmlx.predict_labels(model, X)]
    return found


def store(model, path, features, target, *, trusted=(), foreign=False):
    """Save a fitted model with the record of its outputs, unless the file is there already."""
    if path.exists():
        return
    rows = rows_to_json(sample(features, target)[2])
    with warnings.catch_warnings(action="ignore"):
        expected = outputs(model, rows_from_json(rows))
    record = {"sample": [features, target], "rows": rows, "outputs": expected, "repr": repr(model)}
    record |= {"trusted": list(trusted), "foreign": foreign}
    skmlx.save(model, path, metadata=record)
    assert outputs(skmlx.load(path, trusted=trusted), rows_from_json(rows)) == expected
    print(f"{path.name}: {path.stat().st_size:,} bytes", flush=True)


def store_trained(folder):
    """A model from ``skmlx train``, new rows, and what ``skmlx predict`` wrote for them."""
    if folder.exists():
        return
    folder.mkdir()
    X, tags, rows = sample("mixed", "tags")
    rows.assign(id=range(len(rows))).to_csv(folder / "rows.csv", index=False)

    def run(*arguments):
        subprocess.run([sys.executable, "-P", "-m", "skmlx", *arguments], check=True)

    with TemporaryDirectory() as scratch:
        training = Path(scratch, "tickets.csv")
        X.assign(id=range(len(X)), tags=list(map("|".join, tags))).to_csv(training, index=False)
        options = ["--labels", "tags", "--ignore", "id", "--effort", "fast"]
        run("train", training, *options, "--out", folder / "model.skmlx")
    predict = ["predict", folder / "model.skmlx", folder / "rows.csv"]
    run(*predict, "--out", folder / "sets.csv")
    run(*predict, "--out", folder / "top.jsonl", "--top-k", "3")


def smooth_network(inputs):
    import keras

    return keras.layers.Dense(3, activation="tanh")(inputs)


def split_at_spaces(text):
    return text.split()


def largest_gap(first, second):
    return np.abs(first - second).max()
