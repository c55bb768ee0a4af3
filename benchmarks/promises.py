"""How often promises hold, and set sizes beside MAPIE's: ``python -m benchmarks.promises [PART]``.

A number after the parts is the number of simulated runs.
"""

import sys
import warnings
from collections import namedtuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GroupShuffleSplit

from benchmarks._data import DATA, prepared
from benchmarks._measure import print_table, run_peer
from skmlx import BinaryRelevance, LinearClassifier, SelectiveClassifier, TunedThresholdClassifier
from skmlx.metrics import precision_score, recall_score, subset_accuracy
from skmlx.preprocessing import FeatureEncoder, encode_labels

Levels = namedtuple("Levels", ["precision", "recall", "accuracy"])
USUAL = Levels(0.8, 0.9, 0.7)
GROUPS = {"200 groups": 200, "30 groups": 30, "300 Zipf groups": 300}
GROUPS |= {"30 groups, some failing": 30, "10 groups, some failing": 10}
WORLDS = ["independent", *GROUPS, "copies", "weights", "30% unannotated", "SGD"]


def row_recall(Y, sets, weight=None):
    tagged = np.nansum(Y, axis=1) > 0
    weight = None if weight is None else weight[tagged]
    return recall_score(Y[tagged], sets[tagged], average="samples", sample_weight=weight)


def outcomes(train, test, levels=USUAL, base=None):
    """Fit each promise on (X, Y, weight, groups), and measure it on (X, Y, weight)."""
    X, Y, weight = test
    careful = TunedThresholdClassifier(base, min_precision=levels.precision).fit(*train).predict(X)
    wide = TunedThresholdClassifier(base, min_recall=levels.recall).fit(*train).predict(X)
    selective = SelectiveClassifier(base, min_accuracy=levels.accuracy).fit(*train)
    sure = selective.is_confident(X)
    result = {"recall": row_recall(Y, wide, weight), "kept": sure.mean()}
    result["micro"] = recall_score(Y, wide, average="micro", sample_weight=weight)
    result["found"] = recall_score(Y, careful, average="micro")
    result["precision"] = result["accuracy"] = np.nan
    if careful.any():
        result["precision"] = precision_score(Y, careful, average="micro", sample_weight=weight)
    if sure.any():
        sets, sure_weight = selective.predict(X[sure]), None if weight is None else weight[sure]
        result["accuracy"] = subset_accuracy(Y[sure], sets, sample_weight=sure_weight)
    return result


def summary(runs, levels=USUAL):
    runs = pd.DataFrame(runs)
    return {
        "runs": len(runs),
        "promised": " / ".join(map(str, levels)),
        "precision held": f"{1 - (runs['precision'] < levels.precision).mean():.0%}",
        "at a recall of": f"{runs['found'].mean():.2f}",
        "mean recall": f"{runs['recall'].mean():.3f} ± {runs['recall'].sem():.3f}",
        "micro recall": f"{runs['micro'].mean():.3f}",
        "accuracy held": f"{1 - (runs['accuracy'] < levels.accuracy).mean():.0%}",
        "rows kept": f"{runs['kept'].mean():.0%}",
    }


def draw(world, n_rows, rng, is_training):
    """Four logistic labels on 12 features. A group shares a shift of its features and margins."""
    n_groups, groups = GROUPS.get(world) if is_training else None, None
    if n_groups is not None:
        sizes = 1 / np.arange(1, n_groups + 1) if "Zipf" in world else shares(n_groups, rng)
        groups = rng.choice(n_groups, n_rows, p=sizes / sizes.sum())
    X = rng.normal(size=(n_rows, 12))
    shift = 0
    if world.endswith("groups"):
        shared = rng.normal(size=(n_groups or n_rows, 16))[
            slice(None) if groups is None else groups
        ]
        X, shift = 0.8 * X + 0.6 * shared[:, :12], 1.5 * shared[:, 12:]
    if world.endswith("failing"):
        is_failing = rng.random((n_groups or n_rows, 1)) < 0.15
        shift = -6 * (is_failing if groups is None else is_failing[groups])
    margins = 2 * X.reshape(n_rows, 4, 3).sum(axis=2) - [1, 2, 3, 4] + shift
    Y = (margins + rng.logistic(size=margins.shape) > 0).astype(np.float64)
    # The heavy rows are the hard ones.
    weight = np.exp(1 - np.abs(margins).min(axis=1).clip(max=2)) if world == "weights" else None
    if world == "copies" and is_training:
        rows = rng.choice(n_rows // 4, n_rows, p=shares(n_rows // 4, rng))
        X, Y = X[rows], Y[rows]
    if world == "30% unannotated" and is_training:
        Y[rng.random(Y.shape) < 0.3] = np.nan
    return X, Y, weight, groups


def shares(n, rng):
    return rng.dirichlet(np.full(n, 2))


def simulation(n_runs):
    """Each run trains on 1,200 rows, and is tested on 20,000 from new groups."""
    for world in WORLDS:
        rng = np.random.default_rng(0)
        # Its models differ far more from fold to fold than those of the default.
        base = BinaryRelevance(SGDClassifier(random_state=0)) if world == "SGD" else None
        runs = [
            outcomes(draw(world, 1200, rng, True), draw(world, 20_000, rng, False)[:3], base=base)
            for _ in range(n_runs)
        ]
        yield {"rows": world} | summary(runs)


def real(n_runs):
    """Each run trains on a quarter of the groups, and is tested on the others."""
    for name, (load, levels) in REAL_SETS.items():
        X, Y, groups, is_told = load()
        # The smallest set has the noisiest test part, and the quickest runs.
        n_splits = 2 * n_runs if load is scene_repeated else n_runs // 2
        splits = GroupShuffleSplit(n_splits, train_size=0.25, random_state=0).split(X, Y, groups)
        runs = [
            outcomes((X[a], Y[a], None, groups[a] if is_told else None), (X[b], Y[b], None), levels)
            for a, b in splits
        ]
        yield {"rows": name} | summary(runs, levels)


def reuters_in_runs():
    """Headlines, many of them repeated. Twenty stories in a row are a group."""
    rows = pd.read_csv(DATA / "reuters21578" / "reuters21578.csv.gz")
    rows = rows.dropna(subset=["title", "topics"])
    Y = encode_labels(rows["topics"].tolist())
    X = TfidfVectorizer(min_df=2).fit_transform(rows["title"])
    return X, Y[Y.sum().nlargest(16).index].to_numpy(), np.arange(len(Y)) // 20, True


def flights_by_day():
    """The flights of a day share its weather. Some of their labels are unknown."""
    _, _, X, Y = prepared("flights", raw=True)
    return FeatureEncoder(densify=True).fit_transform(X), Y, X["day"].to_numpy(), True


def scene_repeated():
    """Each picture occurs 1 to 8 times, and the models are not told so."""
    X, Y = all_rows("scene")
    rows = np.arange(len(Y)).repeat(np.random.default_rng(0).integers(1, 9, len(Y)))
    return X[rows], Y[rows], rows, False


def all_rows(name):
    X, Y, X_test, Y_test = prepared(name)
    X = sparse.vstack([X, X_test], format="csr") if sparse.issparse(X) else np.vstack([X, X_test])
    return X, np.vstack([Y, Y_test])


def mapie(_):
    """Means of five splits: one model learns from half the rows, and both calibrate it on 400."""
    levels = [0.8, 0.9]
    for name in ["scene", "yeast", "bibtex", "stackoverflow"]:
        splits = [split_for_mapie(name, seed) for seed in range(5)]
        given = [(b.predict_proba(X), Y, b.predict_proba(X_new)) for b, X, Y, X_new, _ in splits]
        theirs = run_peer("mapie", "recall_sets", splits=given, levels=levels)
        for at, level in enumerate(levels):
            runs = []
            for (base, X, Y, X_test, Y_test), peer in zip(splits, theirs, strict=True):
                model = TunedThresholdClassifier(FrozenEstimator(base), min_recall=level)
                default = model.fit(X, Y).predict(X_test)
                # MAPIE promises only the mean over rows.
                by_row = model.set_params(recall_average="samples").fit(X, Y).predict(X_test)
                both = by_row, peer[..., at]
                recalls = [row_recall(Y_test, sets) for sets in both]
                runs.append([*recalls, *(sets.sum(axis=1).mean() for sets in (*both, default))])
            names = "recall", "MAPIE's recall", "labels a row", "MAPIE's labels", "with micro too"
            means = np.mean(runs, axis=0).tolist()
            figures = dict(zip(names, means, strict=True))
            yield {"set": name, "promised": level, **figures, "size ratio": means[3] / means[2]}


def split_for_mapie(name, seed):
    """MAPIE refuses rows that have no label."""
    X, Y = all_rows(name)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(Y.any(axis=1)))
    learnt, held_out, test = np.split(rows, [len(rows) // 2, len(rows) // 2 + 400])
    base = LinearClassifier().fit(X[learnt], Y[learnt])
    return base, X[held_out], Y[held_out], X[test[:3000]], Y[test[:3000]]


REAL_SETS = {
    "Reuters, in runs": (reuters_in_runs, Levels(0.9, 0.9, 0.9)),
    "flights, by day": (flights_by_day, Levels(0.35, 0.9, 0.35)),
    "scene, repeated": (scene_repeated, USUAL),
}
PARTS = {"simulation": simulation, "real": real, "mapie": mapie}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    n_runs = next((int(word) for word in sys.argv[1:] if word.isdecimal()), 200)
    for part in [word for word in sys.argv[1:] if not word.isdecimal()] or PARTS:
        print_table(PARTS[part](n_runs))
