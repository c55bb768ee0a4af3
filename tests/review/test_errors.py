import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skmlx import AutoClassifier, LinearClassifier
from skmlx.model_selection import cross_val_predict
from skmlx.review import label_errors

NAMES = np.array(["billing", "delivery", "quality", "account"])
WORDS = np.array(["invoice", "parcel", "broken", "password"])


def tickets(n_rows=300):
    rng = np.random.default_rng(0)
    Y = (rng.random((n_rows, 4)) < 0.3).astype(int)
    filler = rng.integers(12, size=(n_rows, 3))
    texts = [
        " ".join([*WORDS[on == 1], *(f"word{at}" for at in words)])
        for on, words in zip(Y, filler, strict=True)
    ]
    return texts, Y


def flipped(Y, cells):
    spoilt = Y.copy()
    for cell in cells:
        spoilt[cell] = 1 - Y[cell]
    return spoilt


def cells_of(found):
    return set(zip(found["row"], found["label"], strict=True))


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        make_pipeline(TfidfVectorizer(), LinearSVC()),
        make_pipeline(TfidfVectorizer(), LogisticRegression(class_weight="balanced")),
        make_pipeline(TfidfVectorizer(), ExtraTreesClassifier(20, random_state=0)),
        AutoClassifier(effort="fast", random_state=0),
    ],
    ids=["default", "margins", "balanced", "forest", "auto"],
)
def test_planted_mistakes_come_first_with_their_kind_and_text(estimator):
    texts, Y = tickets()
    planted = [(Y[:, 0].argmax(), 0), (Y[:, 1].argmin(), 1), (200, 2), (250, 3)]
    spoilt = pd.DataFrame(flipped(Y, planted), columns=NAMES)
    found = label_errors(estimator, texts, spoilt, cv=3, n_jobs=1)
    assert found["score"].is_monotonic_decreasing
    assert set(found.head(4).drop(columns="score").itertuples(index=False, name=None)) == {
        (row, NAMES[at], "missing" if Y[row, at] else "wrong", texts[row]) for row, at in planted
    }


def test_more_mistakes_are_found_than_by_the_size_of_the_residual():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 10))
    Y = np.zeros((1500, 8), int)
    best = np.argsort(X @ rng.normal(size=(10, 8)) + rng.normal(size=Y.shape))[:, -2:]
    np.put_along_axis(Y, best, 1, axis=1)
    spoilt = Y * (rng.random(Y.shape) > 0.05)
    found, scores = label_errors(None, X, spoilt), np.zeros(Y.shape)
    scores[found["row"], found["label"]] = found["score"]
    residual = abs(
        spoilt - cross_val_predict(LinearClassifier(), X, spoilt, method="predict_proba")
    )
    is_error = (spoilt != Y).ravel()
    theirs = average_precision_score(is_error, residual.ravel())
    assert average_precision_score(is_error, scores.ravel()) > theirs + 0.2


def test_a_label_is_missed_by_its_companion_where_features_say_nothing():
    rng = np.random.default_rng(0)
    Y = (rng.random((600, 4)) < 0.3).astype(int)
    Y[:, 1] = Y[:, 0]
    row = Y[:, 0].argmax()
    found = label_errors(None, rng.normal(size=(600, 3)), flipped(Y, [(row, 1)]))
    assert (found["row"][0], found["label"][0], found["kind"][0]) == (row, 1, "missing")


def test_rare_labels_are_not_doubted_for_being_rare_but_their_mistakes_are_found():
    texts, Y = tickets(600)
    rare = np.zeros((600, 7), int)
    rare[np.arange(100, 112), [0, 1, 2, 3, 3, 4, 4, 4, 5, 5, 5, 5]] = 1
    rare[300:311, 6] = 1
    texts[300:312] = [f"{text} lawsuit" for text in texts[300:312]]
    spoilt = np.hstack([flipped(Y, [(5, 0), (6, 1)]), rare])
    found = label_errors(None, texts, spoilt)
    assert cells_of(found.head(3)) == {(5, 0), (6, 1), (311, 10)}


def test_copies_and_groups_cannot_vouch_for_their_own_mistake():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(150, 2)), 3, axis=0)
    Y = (X > 0).astype(int)
    rows = np.flatnonzero(X[:, 0] == X[:, 0].max())
    Y[rows, 0] = 0
    nearest, expected = KNeighborsClassifier(2), {(row, 0) for row in rows}
    assert expected <= cells_of(label_errors(nearest, X, Y, n_jobs=1).query("score > 0.1"))
    X += rng.normal(scale=1e-4, size=X.shape)
    found = label_errors(nearest, X, Y, groups=np.arange(450) // 3, n_jobs=1)
    assert expected <= cells_of(found.query("score > 0.1"))
    assert not expected <= cells_of(label_errors(nearest, X, Y, n_jobs=1).query("score > 0.1"))


def test_cells_that_are_not_annotated_are_never_listed():
    texts, Y = tickets()
    is_blank = np.random.default_rng(1).random(Y.shape) < 0.2
    is_blank[7] = False
    found = label_errors(None, texts, np.where(is_blank, np.nan, flipped(Y, [(7, 2)])), min_score=0)
    assert cells_of(found) == set(zip(*np.nonzero(~is_blank), strict=True))
    assert cells_of(found.head(1)) == {(7, 2)}


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_wrong_class_is_listed_with_the_right_one(n_classes):
    y = np.arange(200) % n_classes
    X = np.eye(n_classes)[y] + np.random.default_rng(0).normal(scale=0.15, size=(200, n_classes))
    y[8] = 1
    found = label_errors(None, X, NAMES[y]).head(2)
    assert set(zip(found["row"], found["label"], found["kind"], strict=True)) == {
        (8, "delivery", "wrong"),
        (8, "billing", "missing"),
    }


def test_most_wrong_classes_and_few_right_ones_score_above_a_half():
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    planted = rng.choice(len(y), 90, replace=False)
    y[planted] = (y[planted] + rng.integers(1, 10, 90)) % 10
    found = label_errors(None, X, y, min_score=0, n_jobs=1)
    accused = found.query("kind == 'wrong' and score > 0.5")["row"]
    assert accused.isin(planted).sum() > 60
    assert accused.isin(planted).mean() > 0.9
    by_row = found.pivot_table("score", "row", "kind", aggfunc="sum")
    np.testing.assert_allclose(by_row["missing"], by_row["wrong"], atol=1e-5)


def test_a_frame_gives_positions_with_its_index_id_and_text():
    texts, Y = tickets()
    ids = [f"T{at:04}" for at in range(300)]
    frame = pd.DataFrame({"ticket_id": ids, "label": texts, "age": 1.5})
    frame.index += 1000
    first = label_errors(None, frame, flipped(Y, [(9, 1)])).iloc[0]
    shown = first[["row", "label", "index", "ticket_id", "label_"]].tolist()
    assert shown == [9, 1, 1009, "T0009", texts[9]]


def test_storage_and_jobs_do_not_change_the_result():
    texts, Y = tickets()
    X, Y = TfidfVectorizer().fit_transform(texts), flipped(Y, [(9, 1)])
    expected = label_errors(LinearClassifier(), X, Y, n_jobs=1)
    found = label_errors(LinearClassifier(), X, sparse.csr_array(Y), n_jobs=2)
    pd.testing.assert_frame_equal(found, expected)


def test_a_frozen_model_checks_rows_that_it_has_not_seen():
    texts, Y = tickets()
    model = make_pipeline(TfidfVectorizer(), LinearClassifier()).fit(texts[60:], Y[60:])
    found = label_errors(FrozenEstimator(model), texts[:60], flipped(Y[:60], [(9, 1)]), n_jobs=1)
    assert cells_of(found.head(1)) == {(9, 1)}


@pytest.mark.parametrize("Y", [np.zeros((6, 3)), np.ones((6, 3)), np.eye(6), np.eye(6)[:, :1]])
def test_labels_that_teach_nothing_give_no_confident_finding(Y):
    found = label_errors(None, np.random.default_rng(0).normal(size=(6, 2)), Y, min_score=0)
    assert len(found) == Y.size
    assert found["score"].between(0, 0.5).all()


def test_bad_arguments_are_refused():
    texts, Y = tickets(20)
    with pytest.raises(ValueError, match="20 and 19"):
        label_errors(None, texts, Y[1:])
    with pytest.raises(ValueError, match="at least two"):
        label_errors(None, texts[:1], Y[:1])
    with pytest.raises(ValueError, match="test each row once"):
        label_errors(None, texts, Y, cv=[(np.arange(10), np.arange(10, 20))])
    with pytest.raises(ValueError, match="min_score"):
        label_errors(None, texts, Y, min_score=5)
