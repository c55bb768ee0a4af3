from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from sklearn import metrics as theirs
from sklearn.exceptions import UndefinedMetricWarning

from skmlx import metrics as ours
from tests.metrics.cases import problem, seeds, with_holes

AVERAGES = ["micro", "macro", "weighted", "samples", None]
NAMES = [name for name in ours.get_scorer_names() if not name.startswith("ps_")]


@given(seeds, st.sampled_from(AVERAGES))
def test_set_metrics_equal_scikit_learns(seed, average):
    Y, scores, weight = problem(seed)
    P, options = scores > 0.6, {"average": average, "sample_weight": weight}
    for name in ("precision_score", "recall_score", "f1_score", "jaccard_score", "fbeta_score"):
        beta = {"beta": 2} if name == "fbeta_score" else {}
        expected = getattr(theirs, name)(Y, P, zero_division=0, **options, **beta)
        assert getattr(ours, name)(Y, P, **options, **beta) == approx(expected)
    for own, peer in [
        (ours.subset_accuracy, theirs.accuracy_score),
        (ours.hamming_loss, theirs.hamming_loss),
    ]:
        assert own(Y, P, sample_weight=weight) == approx(peer(Y, P, sample_weight=weight))


@given(seeds, st.sampled_from([np.float32, np.float64]))
def test_row_rankings_equal_scikit_learns_with_ties_and_empty_rows(seed, dtype):
    Y, scores, weight = problem(seed, dtype=dtype)
    assert ours.ndcg_at_k(Y, scores, 3, sample_weight=weight) == approx(
        theirs.ndcg_score(Y, scores, k=3, sample_weight=weight)
    )
    Y[0], Y[1] = 0, 1
    for own, peer in [
        (ours.ranking_average_precision, theirs.label_ranking_average_precision_score),
        (ours.ranking_loss, theirs.label_ranking_loss),
        (ours.coverage_error, theirs.coverage_error),
    ]:
        assert own(Y, scores, sample_weight=weight) == approx(peer(Y, scores, sample_weight=weight))


def test_rows_with_very_many_true_labels_are_ranked_alike():
    Y, scores, _ = problem(0, n_rows=3, n_labels=2000)
    Y[1, 100:] = 0
    assert ours.ranking_loss(Y, scores) == approx(theirs.label_ranking_loss(Y, scores))
    assert ours.ndcg_at_k(Y, scores, 50) == approx(theirs.ndcg_score(Y, scores, k=50))


@given(seeds, st.sampled_from(AVERAGES), st.sampled_from([np.float32, np.float64]))
def test_areas_equal_scikit_learns(seed, average, dtype):
    Y, scores, weight = problem(seed, n_rows=20, dtype=dtype)
    for name in ("roc_auc_score", "average_precision_score"):
        own, peer = (
            getattr(module, name)(Y, scores, average=average, sample_weight=weight)
            for module in (ours, theirs)
        )
        assert own == approx(peer)


@given(seeds)
def test_tied_labels_score_the_mean_over_their_orders(seed):
    Y, scores, _ = problem(seed, n_rows=6, n_labels=4)
    orders = [np.lexsort((np.tile(p, (6, 1)), -scores)) for p in permutations(range(4))]
    ranked = np.mean([np.take_along_axis(Y, order, axis=1) for order in orders], axis=0)
    assert ours.one_error(Y, scores) == approx(1 - ranked[:, 0].mean())
    assert ours.precision_at_k(Y, scores, 2) == approx(ranked[:, :2].mean())
    assert ours.recall_at_k(Y, scores, 2) == approx(np.mean(ranked[:, :2].sum(1) / Y.sum(1)))


def test_propensity_scored_metrics_follow_their_formulas():
    Y, _, _ = problem(0, n_rows=50)
    scores = np.random.default_rng(0).random(Y.shape)
    propensity = ours.label_propensity(Y)
    c = (np.log(50) - 1) * 2.5**0.55
    assert propensity.to_numpy() == approx(1 / (1 + c * np.exp(-0.55 * np.log(Y.sum(0) + 1.5))))
    worth = Y / propensity.to_numpy()
    got, best = np.take_along_axis(worth, np.argsort(-scores), 1)[:, :2], -np.sort(-worth)[:, :2]
    discount, n_true = 1 / np.log2([2, 3]), Y.sum(axis=1)
    ideal = np.cumsum(discount)[np.minimum(n_true, 2) - 1]
    names = ["ps_precision_at_2", "ps_recall_at_2", "ps_ndcg_at_2"]
    assert list(ours.evaluate(Y, None, scores, names, propensity=propensity).values()) == approx(
        [
            got.sum() / best.sum(),
            np.sum(got.sum(1) / n_true) / np.sum(best.sum(1) / n_true),
            np.sum(got @ discount / ideal) / np.sum(best @ discount / ideal),
        ]
    )


@given(seeds)
def test_label_metrics_leave_out_cells_that_are_not_annotated(seed):
    Y, scores, weight = problem(seed, n_rows=60, n_labels=3)
    holed = with_holes(Y, seed)
    report = ours.label_report(holed, scores > 0.5, scores, sample_weight=weight)
    for label, known in enumerate(~np.isnan(holed.T)):
        y, s, w = Y[known, label], scores[known, label], None if weight is None else weight[known]
        for column, peer, output in [
            ("f1", theirs.f1_score, s > 0.5),
            ("roc_auc", theirs.roc_auc_score, s),
            ("average_precision", theirs.average_precision_score, s),
            ("log_loss", theirs.log_loss, s),
            ("brier_score", theirs.brier_score_loss, s),
        ]:
            assert report.loc[label, column] == approx(peer(y, output, sample_weight=w))


@given(seeds)
def test_no_metric_reads_a_cell_that_is_not_annotated(seed):
    Y, scores, weight = problem(seed, n_rows=60)
    holed = with_holes(Y, seed)
    holed[0] = np.nan
    other = np.where(np.isnan(holed), 1 - scores, scores)
    first, second = (
        ours.evaluate(holed, s > 0.5, s, NAMES, sample_weight=weight) for s in (scores, other)
    )
    assert first == approx(second)


def test_an_unannotated_label_is_as_good_as_absent():
    Y, scores, _ = problem(0)
    holed = np.column_stack([Y, np.full(len(Y), np.nan)])
    wide = np.column_stack([scores, np.full(len(Y), 0.5)])
    with pytest.warns(UndefinedMetricWarning, match="1 of 6"):
        found = ours.evaluate(holed, wide > 0.4, wide, NAMES)
    assert found == approx(ours.evaluate(Y, scores > 0.4, scores, NAMES))


@given(seeds)
def test_sparse_scores_rank_what_they_lack_last(seed):
    Y, scores, _ = problem(seed)
    holed, stored = with_holes(Y, seed), scores > 0.5
    names = ["precision_at_2", "ndcg_at_3", "ranking_loss", "coverage_error", "roc_auc_micro"]
    found = ours.evaluate(holed, None, sparse.csr_array((scores - 2) * stored), names)
    assert found["ranking_loss"] == approx(ours.ranking_loss(holed, scores * stored))
    assert found == approx(ours.evaluate(holed, None, np.where(stored, scores, -np.inf), names))


def test_every_form_of_the_truth_gives_the_same_values():
    Y, scores, _ = problem(0)
    expected, names = ours.evaluate(Y, scores > 0.5, scores, NAMES), np.array(list("abcde"))
    tags = [list(names[row > 0]) for row in Y]
    for truth in (sparse.coo_array(Y), Y.astype(bool), Y.tolist()):
        assert ours.evaluate(truth, sparse.csr_array(scores > 0.5), scores, NAMES) == expected
    shuffled = pd.DataFrame(scores, columns=names)[list("ecabd")]
    for truth in (tags, pd.DataFrame(Y, columns=names)):
        assert ours.evaluate(truth, shuffled > 0.5, shuffled, NAMES) == approx(expected)


def test_class_vectors_give_the_classical_values():
    y, predicted = list("aabbccc"), list("abbbcad")
    with pytest.warns(ours.UnseenLabelsWarning):
        assert ours.evaluate(y, list("aaaaaaa"), labels=["a"])["subset_accuracy"] == approx(2 / 7)
    assert ours.hamming_loss(y, predicted) == approx(theirs.hamming_loss(y, predicted))
    expected = theirs.f1_score(y, predicted, average="macro")
    assert ours.f1_score(y, predicted, average="macro") == approx(expected)
    y, proba = [0, 1, 1, 0], [0.2, 0.4, 0.9, 0.5]
    assert ours.roc_auc_score(y, proba) == approx(theirs.roc_auc_score(y, proba))
    assert ours.log_loss(y, proba) == approx(theirs.log_loss(y, proba))


def test_a_perfect_prediction_with_empty_rows_and_labels_scores_one():
    Y = np.array([[1, 0, 0], [0, 0, 0], [1, 1, 0]])
    names = [n for n in NAMES if n.startswith(("f1", "precision", "recall", "jaccard", "ndcg"))]
    names.remove("precision_at_5")
    assert set(ours.evaluate(Y, Y, Y, [*names, "subset_accuracy"]).values()) == {1}
    assert set(ours.evaluate(0 * Y, 0 * Y, metrics=["f1_micro", "f1_macro"]).values()) == {1}


def test_macro_auc_skips_a_constant_label_and_says_so():
    Y, scores, _ = problem(0)
    Y[:, 0] = 0
    with pytest.warns(UndefinedMetricWarning, match="leaves out 1 of 5 labels"):
        assert ours.roc_auc_score(Y, scores) == approx(
            theirs.roc_auc_score(Y[:, 1:], scores[:, 1:])
        )


def test_log_loss_of_an_all_ones_prediction_is_large():
    assert ours.log_loss([[1, 0], [0, 1]], np.ones((2, 2))) > 10


def test_calibration_error_is_the_mean_gap_over_bins():
    Y, proba = [[1], [0], [0], [1]], [[0.2], [0.2], [0.9], [1.0]]
    assert ours.calibration_error(Y, proba, n_bins=2) == approx((0.3 + 0.45) / 2)


def test_unseen_tags_are_misses_and_are_reported():
    names = ["recall_micro", "recall_at_5", "subset_accuracy"]
    with pytest.warns(ours.UnseenLabelsWarning, match="1 label.*'new'"):
        found = ours.evaluate([["b", "new"]], [[0, 1]], [[0.1, 0.9]], names, labels=["a", "b"])
    assert list(found.values()) == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Y_pred": [[1, 0]]}, "inconsistent numbers of samples: 2 and 1"),
        ({"Y_score": np.ones((2, 3))}, "Y_score has 3 columns, but there are 2 labels"),
        ({"Y_score": [[0, 1], [np.nan, 0]]}, r"NaN \(row 1, column 0\)"),
        ({"Y_score": sparse.csr_array([[0, np.nan], [1, 0]])}, r"NaN \(row 0, column 1\)"),
        ({"Y_pred": [[0, 1], [np.nan, 0]]}, "Y_pred holds NaN"),
        ({"Y_pred": [[0.2, 1], [1, 0]]}, "Y_pred.*choose a cut-off"),
        ({"Y_score": [[2, 1], [1, 0]], "metrics": "log_loss"}, "needs probabilities"),
        ({"Y_score": np.eye(2), "metrics": "f1_micro"}, "f1_micro needs Y_pred"),
        ({"Y_pred": np.eye(2), "metrics": "f1_mikro"}, "Did you mean 'f1_micro'"),
        ({"Y_score": np.eye(2), "metrics": "ps_ndcg_at_1"}, "label_propensity"),
        ({"Y_pred": np.eye(2), "labels": ["a", "a"]}, "'a' twice"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ours.evaluate([[1, 0], [0, 1]], **arguments)
