"""Boosted trees as the base model of strategies and ensembles."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context

import skmlx
from skmlx import BoostedTreesClassifier
from skmlx.boosting._base import TreeEnsemble

STRATEGIES = {
    "relevance": skmlx.BinaryRelevance,
    "codes": skmlx.OutputCodeClassifier,
    "powerset": skmlx.LabelPowerset,
    "rakel": skmlx.RAkEL,
    "partition": skmlx.LabelPartitionClassifier,
    "stacking": skmlx.StackingClassifier,
    "chain": skmlx.ClassifierChain,
    "chain-cv": lambda base: skmlx.ClassifierChain(base, cv=2, inference="beam"),
    "chains": lambda base: skmlx.ChainEnsemble(base, n_estimators=2),
    "bagged-chains": lambda base: skmlx.ChainEnsemble(base, n_estimators=2, max_samples=0.8),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", STRATEGIES)
def test_a_strategy_bins_a_mixed_frame_once(rules, name, routing, monkeypatch, tmp_path):
    X, Y = rules(500, noise=0)
    X = pd.DataFrame(X).add_prefix("f").assign(f0=lambda X: np.where(X.f0 > 0, "up", None))
    calls, binned = [], TreeEnsemble._binned
    monkeypatch.setattr(TreeEnsemble, "_binned", lambda *call: calls.append(1) or binned(*call))
    with config_context(enable_metadata_routing=routing):
        model = STRATEGIES[name](BoostedTreesClassifier(0.3, max_iter=30)).fit(X[:400], Y[:400])
    assert len(calls) == 1
    assert (model.predict(X[400:]) == Y[400:]).mean() > 0.93
    skmlx.save(model, tmp_path / "model.skmlx")
    assert_array_equal(skmlx.load(tmp_path / "model.skmlx").predict(X), model.predict(X))


def test_relevance_is_the_joint_model_and_has_a_model_for_each_label(rules):
    X, Y = rules(n_labels=20)
    Y[:, 5] = 0
    base = BoostedTreesClassifier(max_iter=20)
    model, expected = skmlx.BinaryRelevance(base).fit(X, Y), base.fit(X, Y).decision_function(X)
    assert_array_equal(model.decision_function(X), expected)
    for member, margins in zip(model.estimators_, expected.T, strict=True):
        member.check_state()
        assert_allclose(member.decision_function(X), margins)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_link_sees_the_labels_before_it_and_no_others(is_sparse):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30)) * (rng.random((400, 30)) < (0.05 if is_sparse else 1))
    coins = rng.integers(2, size=(400, 2))
    chain = skmlx.ClassifierChain(BoostedTreesClassifier(max_iter=40), order=[2, 1, 0])
    chain.fit(sparse.csr_array(X) if is_sparse else X, coins[:, [0, 1, 0]])
    first, _, last = chain.estimators_
    assert (first.n_features_in_, last.n_features_in_) == (30, 32)
    assert first.feature_importances_.max() < 0.3
    assert_array_equal(last.predict(np.hstack([X, 1 - coins])), 1 - coins[:, 0])


@pytest.mark.parametrize("name", ["relevance", "chain", "chains"])
def test_validation_rows_reach_the_joint_model(rules, name):
    X, Y = rules()
    Y = pd.DataFrame(Y, columns=list("abcd"))
    model = STRATEGIES[name](BoostedTreesClassifier(n_iter_no_change=3))
    model.fit(X, Y, X_val=X[:100], y_val=1 - Y[:100][list("dcba")])
    assert model.columns_.base.n_iter_ < 10
