"""Rows that share a group stay together in every split, however deep it is made."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skmlx
from skmlx import BinaryRelevance, ClassifierChain, StackingClassifier, TunedThresholdClassifier
from skmlx.linear import _path
from skmlx.metrics import get_scorer
from skmlx.model_selection import cross_val_predict, train_test_split

GROUPS = np.repeat(np.arange(40), 3)
X = np.column_stack([GROUPS, np.arange(120)]).astype(float)
Y = np.random.default_rng(0).integers(2, size=(40, 3))[GROUPS]


class Witness(ClassifierMixin, BaseEstimator):
    """Fails if asked about a new row of a group that it was trained on."""

    def __init__(self, knob=0):
        self.knob = knob

    def fit(self, X, y):
        self.seen_, self.classes_ = X[:, :2].copy(), np.unique(y)
        return self

    def predict_proba(self, X):
        new = ~np.isin(X[:, 1], self.seen_[:, 1])
        if np.isin(X[new, 0], self.seen_[:, 0]).any():
            raise RuntimeError("a group was split")
        proba = 1 + (X[:, 1:2] + np.arange(len(self.classes_))) % 3
        return proba / proba.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def stack():
    return StackingClassifier(Witness(), cv=3)


def search(model, grid, **options):
    return GridSearchCV(model, grid, error_score="raise", **options)


INNER = {
    "stack": stack,
    "chain": lambda: ClassifierChain(Witness(), cv=3),
    "tuner": lambda: TunedThresholdClassifier(Witness()),
    "pipeline": lambda: make_pipeline(FunctionTransformer(), stack()),
    "search": lambda: search(stack(), {"cv": [2]}, scoring=get_scorer("f1_micro"), cv=2),
    "search in a pipeline": lambda: make_pipeline(
        FunctionTransformer(), search(stack(), {"cv": [2]}, cv=GroupKFold(2))
    ),
    "search per label": lambda: BinaryRelevance(search(Witness(), {"knob": [0]})),
    "their calibration": lambda: BinaryRelevance(CalibratedClassifierCV(Witness(), cv=2)),
    "theirs in theirs": lambda: OneVsRestClassifier(CalibratedClassifierCV(Witness(), cv=2)),
    "ours in theirs": lambda: MultiOutputClassifier(skmlx.CalibratedClassifier(Witness())),
    "their tuner": lambda: BinaryRelevance(TunedThresholdClassifierCV(Witness(), cv=2)),
}
WRAPPERS = [
    skmlx.ThresholdClassifier,
    skmlx.CalibratedClassifier,
    skmlx.SetDecodingClassifier,
    skmlx.LabelPartitionClassifier,
    lambda model: skmlx.VotingClassifier([("only", model)]),
    lambda model: StackingClassifier(model, cv=2),
]


@pytest.fixture(params=[False, True], ids=["no routing", "routing"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield


@pytest.mark.parametrize("inner", INNER)
def test_groups_reach_every_kind_of_inner_split(inner, routing):
    model = TunedThresholdClassifier(INNER[inner](), cv=2)
    described = repr(model.estimator)
    assert repr(model.fit(X, Y, groups=GROUPS).estimator_) == described
    if inner != "search in a pipeline":  # whose splitter insists on groups
        with pytest.raises(RuntimeError, match="a group was split"):
            model.fit(X, Y)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_every_wrapper_passes_groups_on(wrapper, routing):
    wrapper(stack()).fit(X, Y, groups=GROUPS.astype(str))
    with pytest.raises(RuntimeError, match="a group was split"):
        wrapper(stack()).fit(X, Y)


@pytest.mark.parametrize(
    "strategy",
    ["BinaryRelevance", "ClassifierChain", "ChainEnsemble", "LabelPowerset", "RAkEL",
     "OutputCodeClassifier", "TunedThresholdClassifier"],
)  # fmt: skip
def test_the_folds_that_choose_C_keep_groups_whole(strategy, routing, monkeypatch):
    make_folds, straddled = _path.make_folds, []

    def watched(cv, data, seed):
        folds, group = make_folds(cv, data, seed), data.X[:, 0]
        straddled.extend(np.isin(group[test], group[train]).any() for train, test in folds)
        return folds

    monkeypatch.setattr(_path, "make_folds", watched)
    getattr(skmlx, strategy)(skmlx.LinearClassifierCV(Cs=2, cv=2)).fit(X, Y, groups=GROUPS)
    assert straddled
    assert not any(straddled)


def test_folds_that_groups_cannot_reach_are_named():
    inner = search(CalibratedClassifierCV(KNeighborsClassifier(1), cv=2), {"cv": [2]}, cv=2)
    with pytest.warns(UserWarning, match="folds of CalibratedClassifierCV cannot keep groups"):
        BinaryRelevance(inner).fit(X, Y, groups=GROUPS)


def test_cross_val_predict_passes_groups_on(routing):
    assert cross_val_predict(stack(), X, Y, groups=GROUPS, cv=2).shape == Y.shape


def test_a_wrapped_stack_does_not_trust_a_memoriser():
    rng = np.random.default_rng(1)
    points, noise = rng.normal(size=(400, 5)), rng.integers(2, size=(400, 3))
    rows = np.repeat(np.arange(100), 4)
    model = skmlx.ThresholdClassifier(StackingClassifier(KNeighborsClassifier(1)))
    proba = model.fit(points[rows], noise[rows], groups=rows).predict_proba(points[100:])
    assert log_loss(noise[100:].ravel(), proba.ravel()) < np.log(2) + 0.05


def test_groups_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="one id for each of the 120 rows"):
        BinaryRelevance().fit(X, Y, groups=GROUPS[1:])


@given(n_groups=st.integers(2, 60), seed=st.integers(0, 99), stratified=st.booleans())
def test_train_test_split_keeps_groups_whole(n_groups, seed, stratified):
    groups = np.arange(120) % n_groups
    stratify = Y if stratified else None
    train, test = train_test_split(groups, groups=groups, stratify=stratify, random_state=seed)
    assert len(train) + len(test) == 120
    assert set(train).isdisjoint(test)
    assert abs(len(test) - 30) <= 2 * np.bincount(groups).max()
    assert min(len(train), len(test)) > 0
