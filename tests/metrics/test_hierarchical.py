import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score

from skmlx import ConstrainedClassifier, LinearClassifier, TunedThresholdClassifier, metrics
from skmlx.preprocessing import encode_labels
from tests.structure.rules import PARENTS, RULES, ancestors, animals, random_rules


@settings(max_examples=30, deadline=None, derandomize=True)
@given(random_rules(6), st.integers(0, 99))
def test_the_scores_are_those_of_kiritchenkos_formula(rules, seed):
    def extended(Y):
        rows = [np.flatnonzero(row).tolist() for row in Y]
        return [set(row).union(*(ancestors(at, rules.parents) for at in row)) for row in rows]

    truth, predicted = np.random.default_rng(seed).random((2, 20, 6)) < 0.3
    hits = sum(len(a & b) for a, b in zip(extended(truth), extended(predicted), strict=True))
    n_true, n_predicted = (sum(map(len, extended(Y))) for Y in (truth, predicted))
    for function, expected in {
        metrics.hierarchical_precision_score: hits / n_predicted,
        metrics.hierarchical_recall_score: hits / n_true,
        metrics.hierarchical_f1_score: 2 * hits / (n_true + n_predicted),
    }.items():
        assert function(truth, predicted, rules.parents) == pytest.approx(expected)


def test_evaluate_adds_the_hierarchical_metrics_when_it_gets_parents():
    found = metrics.evaluate([["tabby"]], [["dog"]], parents=PARENTS)
    assert found["f1_micro"] == 0
    assert found["hierarchical_precision_micro"] == pytest.approx(2 / 3)
    assert found["hierarchical_recall_micro"] == pytest.approx(2 / 5)
    assert found["broken_rules"] == 1


def test_each_broken_rule_counts_once_in_each_row():
    rows = [["tabby", "day"], ["nothing", "striped"], ["striped"], ["day", "night"]]
    assert [metrics.broken_rules([row], **RULES) for row in rows] == [2, 1, 1, 1]
    Y = encode_labels(rows)
    assert metrics.broken_rules(Y.to_numpy(), labels=Y.columns, **RULES) == 5


def test_named_rules_are_refused_for_a_matrix_without_names():
    with pytest.raises(ValueError, match="Pass labels="):
        metrics.hierarchical_f1_score(np.eye(3), np.eye(3), PARENTS)


def test_the_scorer_tells_a_flat_model_from_one_that_keeps_the_rules():
    X, tags = animals()
    scorer, Y = metrics.get_scorer("broken_rules", **RULES), encode_labels(tags)
    assert cross_val_score(LinearClassifier(), X, Y, scoring=scorer, cv=2).max() < 0
    assert not cross_val_score(ConstrainedClassifier(**RULES), X, Y, scoring=scorer, cv=2).any()
    flat = LinearClassifier().fit(X, Y)
    expected = metrics.hierarchical_f1_score(Y, flat.predict(X), PARENTS)
    assert metrics.get_scorer("hierarchical_f1", parents=PARENTS)(flat, X, Y) == expected


def test_a_name_alone_cannot_stand_for_a_hierarchical_metric():
    with pytest.raises(ValueError, match="needs parents="):
        TunedThresholdClassifier(scoring="hierarchical_f1_micro").fit(*animals())
