"""The public data sets in ../shared/data, split and prepared as every benchmark uses them."""

import os
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import Normalizer, StandardScaler

from skmlx.datasets import load_file
from skmlx.preprocessing import encode_labels

DATA = Path(__file__).parents[2] / "shared" / "data"
CACHE = Path(__file__).parent / ".cache"

_VOCABULARIES = {
    "goemotions": {"ngram_range": (1, 2), "min_df": 2},
    "stackexchange": {"min_df": 2},
}


def prepared(name, raw=False):
    """Return ``X_train, Y_train, X_test, Y_test``, with dense labels; NaN is unknown.

    Dense features are standardised, sparse rows have unit length, and text becomes tf-idf, all
    fitted on the training part. With `raw`, features are as in the file and text is a list.
    The flights have categories, and come only raw.
    """
    path = CACHE / f"{name}{'-raw' * raw}.pickle"
    if not path.exists():
        parts = _split(name) if raw else _scale(name, *prepared(name, raw=True))
        CACHE.mkdir(exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(pickle.dumps(parts))
        unfinished.replace(path)
    return pickle.loads(path.read_bytes())


def label_names(name):
    """The names of the columns that `prepared` gives for a set of texts."""
    if name == "goemotions":
        return (DATA / name / "labels.txt").read_text().split()
    _, Y, test = _TEXT_SETS[name]()
    return Y.columns[Y.to_numpy()[~np.asarray(test)].any(axis=0)].tolist()


def _scale(name, X_train, Y_train, X_test, Y_test):
    if isinstance(X_train, list):
        scaler = TfidfVectorizer(sublinear_tf=True, **_VOCABULARIES.get(name, {}))
    else:
        scaler = Normalizer() if sparse.issparse(X_train) else StandardScaler()
    return scaler.fit_transform(X_train), Y_train, scaler.transform(X_test), Y_test


def rule_table(n_rows, n_features, n_labels):
    """Normal features. A label's log odds rise with each of its three rules that a row meets.

    A rule is a conjunction of thresholds on two or three features.
    """
    rng = np.random.default_rng(0)
    rules = [
        [rng.choice(n_features, rng.integers(2, 4), replace=False) for _ in range(3)]
        for _ in range(n_labels)
    ]
    signs = rng.choice([-1, 1], (n_labels, 3, 3))
    thresholds = rng.normal(0.1, 0.5, (n_labels, 3, 3))
    X = rng.standard_normal((n_rows, n_features), np.float32)
    Y = np.empty((n_rows, n_labels), np.int8)
    for label, own in enumerate(rules):
        log_odds = np.full(n_rows, -3.0)
        for features, sign, threshold in zip(own, signs[label], thresholds[label], strict=True):
            size = len(features)
            log_odds[(X[:, features] * sign[:size] > threshold[:size]).all(axis=1)] += 3.5
        Y[:, label] = rng.logistic(size=n_rows) < log_odds
    return X, Y


def _rules():
    X, Y = rule_table(60_000, 60, 50)
    return X[:50_000], Y[:50_000], X[50_000:], Y[50_000:]


def _flights():
    """The date becomes its day of the year and its weekday, since few models read dates."""
    rows = pd.read_csv(DATA / "flights" / "flights.csv.gz")
    X, Y, dates = rows.iloc[:, 1:-8], rows.iloc[:, -8:].to_numpy(), pd.to_datetime(rows["date"]).dt
    X = X.assign(day=dates.day_of_year, weekday=dates.day_of_week)
    return X[:100_000], Y[:100_000], X[-20_000:], Y[-20_000:]


def hierarchy(name):
    """Return the training and the test `Dataset`; a validation part joins the training rows."""
    paths = sorted((DATA / "hierarchies").glob(f"{name}[._]*"))
    [test] = [path for path in paths if "test" in path.name.lower()]
    train = load_file([path for path in paths if path != test])
    return train, load_file(test, like=train)


def _hierarchy(name):
    train, test = hierarchy(name)
    return (*train, *test)


_TABLES = {
    "rules": _rules,
    "flights": _flights,
    "ImCLEF07A": partial(_hierarchy, "ImCLEF07A"),
    "cellcycle_FUN": partial(_hierarchy, "cellcycle_FUN"),
}


def _split(name):
    if name in _TABLES:
        return _TABLES[name]()
    if name == "imdb":
        X, Y = load_file(DATA / "meka" / "Imdb.arff.bz2")
        test = np.arange(len(Y)) % 3 == 2
        return X[~test], Y[~test], X[test], Y[test]
    if name not in _TEXT_SETS:
        [train_path], [test_path] = ((DATA / name).glob(f"*-{p}.arff*") for p in ("train", "test"))
        train = load_file(train_path, ignore="protein" if name == "genbase" else None)
        return (*train, *load_file(test_path, like=train))
    texts, Y, test = _TEXT_SETS[name]()
    texts, Y, test = np.asarray(texts, dtype=object), Y.to_numpy(), np.asarray(test)
    seen = Y[~test].any(axis=0)
    return list(texts[~test]), Y[~test][:, seen], list(texts[test]), Y[test][:, seen]


def _table(*parts, **options):
    return pd.read_csv(DATA.joinpath(*parts), dtype=str, keep_default_na=False, **options)


def _reuters():
    rows = _table("reuters21578", "reuters21578.csv.gz")
    rows = rows[(rows.topics_attr == "YES") & rows.lewissplit.isin(["TRAIN", "TEST"])]
    Y, test = encode_labels(rows.topics), rows.lewissplit == "TEST"
    Y = Y.loc[:, Y[test].any() & Y[~test].any()]
    tagged = Y.any(axis=1)
    return (rows.title + " " + rows.body)[tagged], Y[tagged], test[tagged]


def _reuters_top20():
    rows = _table("reuters21578", "reuters21578.csv.gz")
    columns = ["topics", "places", "orgs", "people", "exchanges"]
    Y = pd.concat([encode_labels(rows[column]) for column in columns], axis=1)
    test = np.random.default_rng(0).permutation(len(rows)) < len(rows) // 10
    return rows.title + " " + rows.body, Y[Y.sum().nlargest(20).index], test


def _goemotions():
    parts = [_table("goemotions", f"{p}.tsv.gz", sep="\t", header=None) for p in ("train", "test")]
    rows = pd.concat(parts)
    Y = encode_labels(rows[1], ",", labels=map(str, range(28)))
    return rows[0], Y, np.arange(len(rows)) >= len(parts[0])


def _stackexchange():
    sites = ["biology", "cooking", "crypto", "robotics"]
    rows = pd.concat([_table("stackexchange", f"{site}.csv.gz") for site in sites])
    texts = rows.title + " " + rows.content.str.replace(r"<[^>]+>", " ", regex=True)
    return texts, encode_labels(rows.tags, " "), np.arange(len(rows)) % 5 == 0


def _stackoverflow():
    rows = _table("stackoverflow", "so_titles.csv.gz")
    return rows.title, encode_labels(rows.tags, ","), np.arange(len(rows)) % 5 == 0


def _cooking():
    lines = _table("cooking", "cooking.stackexchange.txt.gz", sep="\t", header=None, quoting=3)[0]
    Y = encode_labels(lines.str.findall(r"__label__(\S+)"))
    texts = lines.str.replace(r"__label__\S+ ", "", regex=True)
    return texts, Y, np.arange(len(lines)) >= len(lines) - 3000


_TEXT_SETS = {
    "cooking": _cooking,
    "goemotions": _goemotions,
    "reuters": _reuters,
    "reuters_top20": _reuters_top20,
    "stackexchange": _stackexchange,
    "stackoverflow": _stackoverflow,
}
