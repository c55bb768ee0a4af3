"""The neural models against plain Keras and scikit-learn's MLPClassifier.

python -m benchmarks.neural [speed] [gru] [quality] [text]
"""

import sys
import warnings
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score, label_ranking_average_precision_score
from sklearn.neural_network import MLPClassifier

from benchmarks._data import prepared
from benchmarks._measure import best_time, geometric_mean, print_table
from skmlx import NeuralClassifier, NeuralTextClassifier
from skmlx.neural._steps import STEPS_CACHE

SEVEN_SETS = ["emotions", "scene", "yeast", "enron", "medical", "bibtex", "reuters"]
# Keras's defaults, and every epoch on all rows.
PLAIN = {
    "dropout": 0,
    "optimizer": "adam",
    "learning_rate": 0.001,
    "early_stopping": False,
    "random_state": 0,
}


def workloads():
    """Yield a name, features, labels, layer sizes, a batch size and a number of epochs."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 10)).astype(np.float32)
    yield "1,000 x 10", X, X @ rng.normal(size=(10, 3)) > 0, (20,), 32, 100
    # A bag of the 400 commonest words, whose frequencies follow Zipf's law.
    X = (rng.random((150_559, 400), np.float32) < 4 / np.arange(5, 405)).astype(np.float32)
    scores = X @ rng.normal(size=(400, 5)) + rng.normal(size=(len(X), 5))
    yield "150,559 x 400", X, scores > np.quantile(scores, 0.75, axis=0), (50, 25), 128, 3
    X, Y, _, _ = prepared("bibtex")
    yield "bibtex", X.astype(np.float32), Y, (256,), 128, 20


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def fit_keras(layers, X, Y, batch_size, epochs, **options):
    model = keras.Sequential(
        [keras.Input(X.shape[1:]), *layers, keras.layers.Dense(Y.shape[1], "sigmoid")]
    )
    model.compile("adam", "binary_crossentropy", **options)
    return model.fit(X, Y, batch_size, epochs, verbose=0)


def fit_ours(model, X, Y):
    """Fit with no graph left over from an earlier fit, so that tracing is timed too."""
    STEPS_CACHE.clear()
    return model.fit(X, Y)


def time_workload(name, X, Y, sizes, batch_size, epochs):
    X_dense, Y = dense(X), Y.astype(np.float32)
    ours = NeuralClassifier(
        sizes, batch_size=batch_size, epochs=epochs, scale_features=False, **PLAIN
    )
    mlp = MLPClassifier(
        sizes, alpha=0, batch_size=batch_size, max_iter=epochs, n_iter_no_change=epochs
    )

    def plain():
        layers = [keras.layers.Dense(size, "relu") for size in sizes]
        return fit_keras(layers, X_dense, Y, batch_size, epochs)

    our_time, _ = best_time(lambda: fit_ours(ours, X, Y), seconds=3, repeats=3)
    keras_time, run = best_time(plain, seconds=8, repeats=2)
    mlp_time, _ = best_time(lambda: mlp.fit(X, Y), seconds=3, repeats=3)
    row, dense_row = X[:1], X_dense[:1]
    our_row, _ = best_time(lambda: ours.predict_proba(row), repeats=50)
    keras_row, _ = best_time(lambda: run.model.predict(dense_row, verbose=0), repeats=20)
    return {
        "workload": name,
        "fit, s": our_time,
        "Model.fit / ours": keras_time / our_time,
        "MLPClassifier / ours": mlp_time / our_time,
        "loss": ours.history_["loss"][-1],
        "Keras's loss": run.history["loss"][-1],
        "one row, ms": our_row * 1000,
        "Model.predict / ours": keras_row / our_row,
    }


def speed():
    rows = [time_workload(*workload) for workload in workloads()]
    print_table(rows)
    print(f"Geometric mean: {geometric_mean(row['Model.fit / ours'] for row in rows):.1f}\n")


def gru(n_rows=2560, batch_size=128):
    """The network of the Reuters example; our time includes tokenising, and Keras's does not."""
    texts, Y, _, _ = prepared("reuters_top20", raw=True)
    texts, Y = texts[:n_rows], Y[:n_rows]
    ours = NeuralTextClassifier(
        (256, 256), encoder="gru", sequence_length=88, embedding_dim=256, batch_size=batch_size,
        epochs=2, **PLAIN,
    )  # fmt: skip
    our_time, _ = best_time(lambda: fit_ours(ours, texts, Y))
    layers = [
        keras.layers.Embedding(len(ours.vocabulary_) + 2, 256),
        keras.layers.GRU(256, return_sequences=True),
        keras.layers.GRU(256, return_sequences=True),
        keras.layers.GlobalMaxPooling1D(),
    ]
    X = ours.encode(texts)
    keras_time, run = best_time(lambda: fit_keras(layers, X, Y, batch_size, 2))
    our_row, _ = best_time(lambda: ours.predict_proba(texts[:1]), repeats=20)
    keras_row, _ = best_time(lambda: run.model.predict(X[:1], verbose=0), seconds=2, repeats=20)
    graph = tf.function(run.model)
    graph_row, _ = best_time(lambda: graph(X[:1]).numpy(), repeats=20)
    row = {
        "fit, s": our_time,
        "Model.fit / ours": keras_time / our_time,
        "loss": ours.history_["loss"][-1],
        "Keras's loss": run.history["loss"][-1],
        "one row, ms": our_row * 1000,
        "Model.predict / ours": keras_row / our_row,
        "tf.function / ours": graph_row / our_row,
    }
    print_table([row])


def quality():
    """Both at their defaults, which for MLPClassifier are 100 units and no early stopping."""
    NeuralClassifier().warm_up()
    rows = []
    for name in SEVEN_SETS:
        X, Y, X_test, Y_test = prepared(name)
        row, seconds = {"set": name}, []
        for model in NeuralClassifier(random_state=0), MLPClassifier(random_state=0):
            seconds.append(best_time(partial(model.fit, X, Y), repeats=1)[0])
            scores = model.predict_proba(X_test)
            row[type(model).__name__] = label_ranking_average_precision_score(Y_test, scores)
        rows.append(row | {"fit, s": seconds[0], "fit ratio": seconds[1] / seconds[0]})
    print_table(rows)


def text():
    texts, Y, test_texts, Y_test = prepared("reuters_top20", raw=True)
    predicted = NeuralTextClassifier(random_state=0).fit(texts, Y).predict(test_texts)
    row = {
        "per-cell accuracy": f"{np.mean(predicted == Y_test):.4f}",
        "with no tags": 1 - Y_test.mean(),
        "micro-F1": f1_score(Y_test, predicted, average="micro"),
    }
    print_table([row])


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    parts = {part.__name__: part for part in (speed, gru, quality, text)}
    for name in sys.argv[1:] or parts:
        parts[name]()
