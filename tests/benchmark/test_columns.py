import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from skmlx.benchmark import compare, strategies

QUICK = {"cv": 3, "scoring": "roc_auc"}


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(300, 4)), columns=[*"wxyz"]), rng.integers(0, 2, (300, 3))


def trees(*columns):
    chosen = make_column_transformer(("passthrough", list(columns)))
    return make_pipeline(chosen, ExtraTreesClassifier(20))


def best(results):
    assert results.to_frame()["error"].isna().all()
    return results.table().max(axis=None)


@pytest.mark.parametrize("form", ["pandas", "polars", "array", "sparse"])
def test_the_counter_of_a_sorted_file_reaches_no_entrant_unless_kept(noise, form):
    X, Y = noise[0].copy(), noise[1][np.lexsort(noise[1].T)]
    X.insert(0, "post_id", np.arange(300))
    convert = {
        "pandas": lambda: X,
        "polars": lambda: pytest.importorskip("polars").from_pandas(X),
        "array": X.to_numpy,
        "sparse": lambda: sparse.csr_array(X.to_numpy()),
    }
    given = convert[form]()
    entrants = strategies("relevance") | {"own": trees(0, 1)}
    results = compare(entrants, given, Y, **QUICK)
    assert best(results) < 0.6
    assert "identifier" in " ".join(results.notes())
    assert results.dataset().n_features == 4
    keep = ["post_id" if hasattr(given, "columns") else 0]
    assert (compare(entrants, given, Y, keep=keep, **QUICK).table().iloc[0, :2] > 0.65).all()


def test_a_copy_of_the_labels_is_hidden_in_a_test_set_too(noise):
    X, Y = noise[0].assign(flag=noise[1][:, 0]), noise[1]
    test = X[200:].iloc[:, ::-1], Y[200:]
    results = compare({"own": trees("flag", "x")}, X[:200], Y[:200], test=test, scoring="roc_auc")
    assert best(results) < 0.6
    assert "'flag' (label copy" in results.to_html().replace("&#39;", "'")
    assert X["flag"].any()


def test_a_column_set_aside_changes_no_score(data):
    X = pd.DataFrame(data.X).add_prefix("x")
    spoilt = X.assign(ticket_id=[f"T-{row:05}" for row in range(240)])
    clean, other = (compare(["relevance"], frame, data.Y, **QUICK) for frame in (X, spoilt))
    assert best(other) == pytest.approx(best(clean), abs=0.002)


def test_a_table_of_identifiers_is_refused(noise):
    with pytest.raises(ValueError, match=r"no usable feature.*'post_id'.*keep"):
        compare(["relevance"], pd.DataFrame({"post_id": range(300)}), noise[1])


@pytest.mark.parametrize("kind", ["patients", "copies with new ids"])
def test_related_rows_stay_in_one_fold(noise, kind):
    rows = np.repeat(np.arange(100), 3)
    X, Y = noise[0].iloc[rows].reset_index(drop=True), noise[1][rows]
    if kind == "patients":
        X = (X + 0.01 * noise[0]).assign(patient_id=rows * 7 + 1000)
    else:
        X = X.assign(row_id=np.arange(300))
    entrants = {"trees": ExtraTreesClassifier(20)}
    results = compare(entrants, X, Y, **QUICK)
    assert best(results) < 0.62
    assert "stay on one side" in " ".join(results.notes())
    parted = compare(entrants, X, Y, **QUICK | {"cv": KFold(3, shuffle=True, random_state=0)})
    assert best(parted) > 0.9
    assert "scores may be too high" in " ".join(parted.notes())
