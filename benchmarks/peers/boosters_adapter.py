"""LightGBM, XGBoost and CatBoost on many labels; they run in this environment.

Each function trains until it has done `rounds` or the clock passes `deadline`, and returns a
function from rows to probabilities. `lanes` models are trained at once, on `threads` each.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost

LEARNING_RATE = 0.1


def _map(function, items, lanes):
    if lanes == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(lanes) as pool:
        return list(pool.map(function, items))


def lightgbm_per_label(X, Y, categories, rounds, deadline, lanes, threads):
    """Common labels go first; those that the deadline leaves untrained get their frequency."""
    params = {"objective": "binary", "learning_rate": LEARNING_RATE, "max_bin": 63}
    params |= {"num_threads": threads, "verbose": -1}
    binned = lightgbm.Dataset(
        X, np.zeros(len(Y)), categorical_feature=categories, params=params, free_raw_data=False
    ).construct()
    copies = [binned, *(binned.subset(range(len(Y))).construct() for _ in range(lanes - 1))]
    prior, boosters, has_gaps = np.nanmean(Y, axis=0), {}, np.isnan(Y).any()
    waiting = iter(np.argsort(-prior).tolist())

    def train(data):
        for label in waiting:
            if time.perf_counter() > deadline:
                return
            data.set_field("label", np.nan_to_num(Y[:, label]))
            if has_gaps:
                data.set_field("weight", np.isfinite(Y[:, label]).astype(np.float32))
            boosters[label] = lightgbm.train(params, data, rounds)

    def predict(rows, lanes=1, threads=2):
        proba = np.tile(prior, (rows.shape[0], 1))
        columns = _map(lambda b: b.predict(rows, num_threads=threads), boosters.values(), lanes)
        if columns:
            proba[:, list(boosters)] = np.transpose(columns)
        return proba

    _map(train, copies, lanes)
    return predict


def xgboost_trees(strategy, X, Y, categories, rounds, deadline, lanes, threads):
    params = {"objective": "binary:logistic", "learning_rate": LEARNING_RATE, "max_bin": 64}
    params |= {"multi_strategy": strategy, "nthread": threads}
    if strategy == "multi_output_tree":
        categories = []  # it has no splits on categories, and so reads their codes as numbers
    kinds = ["c" if at in categories else "q" for at in range(X.shape[1])]

    def train(labels):
        data = xgboost.QuantileDMatrix(
            X, labels, max_bin=64, nthread=threads, feature_types=kinds, enable_categorical=True
        )
        booster = xgboost.Booster(params, [data])
        for done in range(rounds):
            booster.update(data, done)
            if time.perf_counter() > deadline:
                break
        return booster

    boosters = _map(train, np.array_split(np.nan_to_num(Y), lanes, axis=1), lanes)
    return lambda rows: np.column_stack([booster.inplace_predict(rows) for booster in boosters])


def catboost_multilogloss(X, Y, categories, rounds, deadline, lanes, threads):
    class Clock:
        def after_iteration(self, info):
            return time.perf_counter() < deadline

    def table(rows):
        if not categories:
            return rows
        return (
            pd.DataFrame(rows)
            .fillna(dict.fromkeys(categories, -1))
            .astype(dict.fromkeys(categories, int))
        )

    model = catboost.CatBoostClassifier(
        rounds,
        LEARNING_RATE,
        loss_function="MultiLogloss",
        border_count=63,
        one_hot_max_size=255,
        thread_count=threads,
        allow_const_label=True,
        allow_writing_files=False,
        verbose=False,
    )
    model.fit(table(X), np.nan_to_num(Y), cat_features=categories, callbacks=[Clock()])
    return lambda rows: model.predict_proba(table(rows))
