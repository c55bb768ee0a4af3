"""Boosted trees and AutoClassifier beside other boosters: ``python -m benchmarks.boosting -h``.

Quality is average precision over all annotated test cells, pooled. Times include binning.
"""

import argparse
import time
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.metrics import average_precision_score

from benchmarks._contest import measure
from benchmarks._data import prepared, rule_table
from benchmarks._measure import best_time, geometric_mean, print_table, run_peer
from benchmarks.peers import boosters_adapter as boosters
from skmlx import AutoClassifier, BoostedTreesClassifier
from skmlx.datasets import make_multilabel

SETS = [
    "yeast", "scene", "birds", "tmc2007_500", "delicious", "flights", "ImCLEF07A",
    "cellcycle_FUN", "rules",
]  # fmt: skip
CURVE_SETS = ["yeast", "flights", "ImCLEF07A"]
PLOT = Path(__file__).parents[1] / "docs" / "images" / "boosting.png"
ROUNDS = 100

# The ways to use two cores: how many models are trained at once, and the threads of each.
SHARED = {"2 threads": (1, 2), "1 thread": (1, 1)}
APART = {"2 labels at once": (2, 1), "2 threads": (1, 2)}
BOOSTERS = {
    "LightGBM": (boosters.lightgbm_per_label, APART),
    "XGBoost per label": (partial(boosters.xgboost_trees, "one_output_per_tree"), APART),
    "XGBoost vector leaves": (partial(boosters.xgboost_trees, "multi_output_tree"), SHARED),
    "CatBoost": (boosters.catboost_multilogloss, SHARED),
}
PEERS = [*BOOSTERS, "BOOMER"]


class Table(NamedTuple):
    """A set as every booster gets it: single precision, with codes in the columns `categories`."""

    X: Any
    Y: np.ndarray
    X_test: Any
    Y_test: np.ndarray
    categories: list[int]


class Fit(NamedTuple):
    seconds: float
    quality: float
    setting: str = ""
    is_capped: bool = False
    predict: Any = None


@cache
def table(name):
    X, Y, X_test, Y_test = prepared(name, raw=True)
    categories = []
    if isinstance(X, pd.DataFrame):
        both = pd.concat([X, X_test])
        categories = [at for at, dtype in enumerate(both.dtypes) if dtype.kind == "O"]
        for at in categories:
            both.isetitem(at, pd.factorize(both.iloc[:, at])[0])
        X, X_test = np.split(np.ascontiguousarray(both, np.float32), [len(Y)])
    X, X_test = (sparse.csr_matrix(part) if sparse.issparse(part) else part for part in (X, X_test))
    X, Y, X_test = (part.astype(np.float32) for part in (X, Y, X_test))
    return Table(X, Y, X_test, Y_test, categories)


def quality(name, proba):
    truth = table(name).Y_test
    known = np.isfinite(truth)
    return float(average_precision_score(truth[known], proba[known]))


@cache
def ours(name, learning_rate="auto"):
    data = table(name)
    model = BoostedTreesClassifier(learning_rate, categorical_features=data.categories, n_jobs=2)
    seconds, _ = best_time(partial(model.fit, data.X, data.Y))
    proba = model.predict_proba(data.X_test)
    return Fit(seconds, quality(name, proba), predict=model.predict_proba)


@cache
def theirs(peer, name, rounds, cap):
    X, Y, X_test, _, categories = table(name)
    if peer == "BOOMER":
        given = {"X": X, "Y": np.nan_to_num(Y).astype(np.uint8), "X_test": X_test}
        result = run_peer("boomer", "boost", **given, categories=categories, rounds=rounds, cap=cap)
        seconds, setting, proba, predict = *map(result.get, ["seconds", "setting", "proba"]), None
    else:
        train, settings = BOOSTERS[peer]
        setting = fastest_setting(peer, name)
        seconds, predict = best_time(
            lambda: train(X, Y, categories, rounds, time.perf_counter() + cap, *settings[setting])
        )
        proba = predict(X_test)
    return Fit(min(seconds, cap), quality(name, proba), setting, seconds >= cap, predict)


@cache
def fastest_setting(peer, name):
    """By a trial of ten rounds on up to 16 labels, which is not counted in the peer's time."""
    (X, Y, _, _, categories), (train, settings) = table(name), BOOSTERS[peer]
    common = Y[:, np.argsort(-np.nanmean(Y, axis=0))[:16]]

    def trial(setting):
        call = partial(train, X, common, categories, 10, np.inf, *settings[setting])
        return best_time(call, seconds=0.3)[0]

    return min(settings, key=trial)


def fit_row(name, model, fit):
    return {
        "set": name,
        "model": model,
        "fit, s": fit.seconds,
        "capped": "yes" if fit.is_capped else "",
        "average precision": f"{fit.quality:.4f}",
        "use of the cores": fit.setting,
    }


def peer_fits(name, options):
    return {peer: theirs(peer, name, ROUNDS, options.cap) for peer in options.peers}


def beside_the_best(fit, peers):
    best = max(peers, key=lambda peer: peers[peer].quality)
    return {
        "average precision": f"{fit.quality:.4f}",
        "best peer": f"{best}, capped" if peers[best].is_capped else best,
        "lead": f"{fit.quality - peers[best].quality:+.4f}",
    }


def fit(options):
    """A capped peer's time counts as the cap, and its quality is what it had reached by then."""
    names = options.sets or SETS

    def rows():
        for name in names:
            yield fit_row(name, "skmlx", ours(name))
            for peer in options.peers:
                yield fit_row(name, peer, theirs(peer, name, ROUNDS, options.cap))

    def summary(name):
        own, peers = ours(name), peer_fits(name, options)
        fastest = min(peers, key=lambda peer: peers[peer].seconds)
        return {
            "set": name,
            "fit, s": own.seconds,
            "fastest peer": "all capped" if peers[fastest].is_capped else fastest,
            "fit ratio": peers[fastest].seconds / own.seconds,
        } | beside_the_best(own, peers)

    print_table(rows())
    summaries = list(map(summary, names))
    print_table(summaries)
    print(f"Geometric mean: {geometric_mean(row['fit ratio'] for row in summaries):.1f}\n")


def predict(options):
    """A capped LightGBM predicts only the labels that it had reached, which flatters it."""

    def row(name):
        X, own = table(name).X_test, ours(name).predict
        peer = theirs("LightGBM", name, ROUNDS, options.cap)
        cells = {"set": name}
        for work, rows, settings in ("batch", X, APART), ("one row", X[:1], SHARED):
            seconds = best_time(partial(own, rows), 0.3, repeats=100)[0]
            calls = (partial(peer.predict, rows, *setting) for setting in settings.values())
            least = min(best_time(call, 0.3, repeats=100)[0] for call in calls)
            cells[f"{work}, ms"] = f"{1000 * seconds:.3f} / {1000 * least:.3f}"
            cells[f"{work} ratio"] = least / seconds
        return cells | {"LightGBM capped": "yes" if peer.is_capped else ""}

    print_table(map(row, options.sets or SETS))


def curves(options):
    """Our learning rate varies, and our rounds follow it; the peers' rounds vary."""
    points = []

    def fits(name):
        for rate in 1.0, 0.5, "auto", 0.1, 0.05, 0.02:
            yield "skmlx", f"learning rate {rate}", ours(name, rate)
        for peer in options.peers:
            for rounds in 10, 30, ROUNDS, 300:
                result = theirs(peer, name, rounds, options.cap)
                yield peer, f"{rounds} rounds", result
                if 3 * result.seconds > options.cap:
                    break

    def rows():
        for name in options.sets or CURVE_SETS:
            for model, length, result in fits(name):
                points.append((name, model, result.seconds, result.quality))
                yield fit_row(name, model, result) | {"length": length}

    print_table(rows())
    if options.plot:
        draw(pd.DataFrame(points, columns=["set", "model", "seconds", "quality"]), options.plot)


def draw(points, path):
    sets = points.groupby("set", sort=False)
    figure = Figure((4 * len(sets), 3.6), layout="constrained")
    panels = figure.subplots(1, len(sets), squeeze=False)[0]
    for panel, (name, of_set) in zip(panels, sets, strict=True):
        for model, curve in of_set.groupby("model", sort=False):
            panel.plot("seconds", "quality", "o-", data=curve.sort_values("seconds"), label=model)
        panel.set(title=name, xscale="log", xlabel="Fit time, s")
    panels[0].set_ylabel("Pooled average precision")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(path, dpi=110)


def scale(options):
    runs = []

    def rows():
        for n_rows in options.rows // 10, options.rows:
            model = BoostedTreesClassifier(n_jobs=2)
            run = measure(partial(model.fit, *rule_table(n_rows, 100, 100)))
            runs.append(run)
            yield {
                "rows x features x labels": f"{n_rows:,} x 100 x 100",
                "fit, s": run.seconds,
                "fit, MB": f"{run.megabytes:.0f}",
                "rounds": model.n_iter_,
            }

    print_table(rows())
    tenth, whole = runs
    print(f"Time grows {whole.seconds / tenth.seconds:.1f} times,", end=" ")
    print(f"and memory {whole.megabytes / tenth.megabytes:.1f} times.\n")


def auto(options):
    for as_sparse in (False, True):  # compile
        AutoClassifier().fit(*make_multilabel(100, sparse=as_sparse, random_state=0))

    def row(name):
        X, Y, X_test, _ = prepared(name, raw=True)
        seconds, model = best_time(partial(AutoClassifier(random_state=0).fit, X, Y))
        result = Fit(seconds, quality(name, model.predict_proba(X_test)))
        cells = {"set": name, "AutoClassifier's fit, s": seconds}
        if not options.peers:
            return cells | {"average precision": f"{result.quality:.4f}"}
        return cells | beside_the_best(result, peer_fits(name, options))

    print_table(map(row, options.sets or SETS))


PARTS = {"fit": fit, "predict": predict, "auto": auto, "curves": curves, "scale": scale}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--sets", nargs="+", choices=SETS, help="default: all, and three for the curves")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="none, to time Auto alone")
    add("--cap", type=float, default=30.0, help="most seconds for one fit of a peer (default 30)")
    add("--rows", type=int, default=1_000_000, help="of the larger table in the part 'scale'")
    add("--plot", nargs="?", type=Path, const=PLOT, help="draw the curves, by default into docs/")
    options = parser.parse_args()
    if "fit" in options.parts and not options.peers:
        parser.error("The part 'fit' needs at least one of --peers.")
    BoostedTreesClassifier().warm_up()
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
