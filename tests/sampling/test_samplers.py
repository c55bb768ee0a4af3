"""The samplers against plain versions of their papers, on every form of input, and in pipelines."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier

import skmlx
from skmlx._data.labels import read_labels
from skmlx._data.resampled import row_groups_of
from skmlx.boosting import _training
from skmlx.metrics import roc_auc_score
from skmlx.model_selection import _folds, cross_val_predict
from skmlx.sampling import MLSMOTE, RandomOverSampler

NAMES = np.array(list("abcde"))
each_sampler = pytest.mark.parametrize("sampler", [RandomOverSampler, MLSMOTE])
seeds = given(st.integers(0, 10**6))
quick = settings(max_examples=15, deadline=None, derandomize=True)


@pytest.fixture
def make_pipeline(imblearn):
    return imblearn.pipeline.make_pipeline


def draw(seed=0, n_rows=120, n_features=4):
    """Features that say nothing about labels of very different rarity."""
    rng = np.random.default_rng(seed)
    Y = rng.random((n_rows, 5)) < [0.6, 0.4, 0.3, 0.09, 0.07]
    return rng.normal(size=(n_rows, n_features)), Y.astype(np.int8)


def ratios(rows):
    counts = [sum(column) for column in zip(*rows, strict=True)]
    return {label: max(counts) / count for label, count in enumerate(counts) if count}


def papers_bags(rows):
    mean = sum(ratios(rows).values()) / len(ratios(rows))
    minority = [label for label, ratio in ratios(rows).items() if ratio > mean]
    return {label: [at for at, row in enumerate(rows) if row[label]] for label in minority}, mean


@quick
@seeds
def test_random_oversampling_follows_the_paper(seed):
    X, Y = draw(seed, 60)
    rows, rng, copied = Y.tolist(), np.random.default_rng(seed), []
    bags, mean = papers_bags(rows)
    while bags and len(copied) < 15:
        for label, bag in list(bags.items())[: 15 - len(copied)]:
            copied.append(bag[rng.integers(len(bag))])
            rows.append(rows[copied[-1]])
            if ratios(rows)[label] <= mean:
                del bags[label]
    X_new, Y_new = RandomOverSampler(random_state=np.random.default_rng(seed)).fit_resample(X, Y)
    assert Y_new.tolist() == rows
    assert_array_equal(X_new[60:], X[copied])


@pytest.mark.parametrize("strategy", ["ranking", "union", "intersection"])
@quick
@seeds
def test_mlsmote_follows_the_paper(strategy, seed):
    X, Y = draw(seed)
    sampler = MLSMOTE(3, strategy=strategy, random_state=seed)
    X_new, Y_new = sampler.fit_resample(X, Y)
    made = [(bag, row) for bag in papers_bags(Y.tolist())[0].values() for row in bag]
    assert len(X_new) == len(X) + len(made)
    for at, (bag, row) in enumerate(made, start=len(X)):
        voters = sorted(bag, key=lambda other: math.dist(X[row], X[other]))[:4]
        votes = Y[voters].sum(axis=0)
        needed = {"ranking": len(voters) // 2 + 1, "union": 1, "intersection": len(voters)}
        assert_array_equal(Y_new[at], votes >= needed[strategy])
        kin = [other for other in voters if sampler.groups_[other] == sampler.groups_[at]]
        assert row in kin
        assert any(((X_new[at] - X[row]) * (X_new[at] - X[other]) <= 0).all() for other in kin)


def test_most_synthetic_rows_are_new_and_no_group_swallows_a_label():
    X, Y = draw(n_rows=600)
    sampler = MLSMOTE(random_state=0)
    X_new, _ = sampler.fit_resample(X, Y)
    assert np.mean((X_new[600:] != X[sampler.sample_indices_[600:]]).all(axis=1)) > 0.9
    for label in sampler.minority_labels_:
        assert np.bincount(sampler.groups_[:600], Y[:, label]).max() <= Y[:, label].sum() / 3


def tags(Y, kind=list):
    return [kind(NAMES[row > 0].tolist()) for row in Y]


def gaps(Y):
    return np.where(np.random.default_rng(0).random(Y.shape) < [0.8, 0, 0.2, 0, 0], np.nan, Y)


TARGETS = {
    "array": lambda Y: Y.astype(bool),
    "lists": lambda Y: Y.tolist(),
    "csr": sparse.csr_matrix,
    "sparse array": sparse.csr_array,
    "frame": lambda Y: pd.DataFrame(Y, np.arange(len(Y))[::-1], NAMES).astype({"a": bool}),
    "polars": lambda Y: pl.DataFrame(Y, NAMES.tolist()),
    "tags": tags,
    "sets": lambda Y: [set(np.flatnonzero(row).tolist()) for row in Y],
    "series": lambda Y: pd.Series(tags(Y, tuple), name="tags"),
    "polars series": lambda Y: pl.Series("tags", tags(Y)),
    "objects": lambda Y: np.fromiter(tags(Y), object),
    "labels": read_labels,
}


@each_sampler
@pytest.mark.parametrize("form", TARGETS)
def test_a_target_comes_back_in_its_form(sampler, form):
    X, Y = draw()
    _, expected = sampler(random_state=0).fit_resample(X, Y)
    target, model = TARGETS[form](Y), sampler(random_state=0)
    _, found = model.fit_resample(X, target)
    assert isinstance(found, type(target))
    assert_array_equal(read_labels(found).dense(), expected)
    assert read_labels(found).space.dtype == read_labels(target).space.dtype
    assert_array_equal(read_labels(found).space.names, read_labels(target).space.names)
    assert_array_equal(row_groups_of(found), model.groups_)
    assert row_groups_of(target) is None


@each_sampler
@pytest.mark.parametrize("form", [np.array, list, lambda y: pd.Series(y, dtype="category")])
def test_a_rare_class_gains_rows(sampler, form):
    y = ["common"] * 100 + ["usual"] * 15 + ["rare"] * 5
    _, found = sampler(random_state=0).fit_resample(draw()[0], form(y))
    assert set(found[120:]) == {"rare"}


@pytest.mark.parametrize(
    "form", [np.array, sparse.csr_array, lambda Y: pd.DataFrame(Y).astype("Int8"), pl.DataFrame]
)
def test_voters_abstain_where_they_are_not_annotated(form):
    X, Y = draw()
    Y, sampler = gaps(Y), MLSMOTE(2, random_state=0)
    found = read_labels(sampler.fit_resample(X, form(Y))[1]).dense()[120:]
    expected = []
    for label in sampler.minority_labels_:
        bag = np.flatnonzero(Y[:, int(str(label)[-1])] == 1)
        for row in bag:
            voters = sorted(bag, key=lambda other: math.dist(X[row], X[other]))[:3]
            share = pd.DataFrame(Y[voters]).mean()
            expected.append(np.where(share.isna(), np.nan, share > 0.5))
    assert np.isnan(expected).any()
    assert_array_equal(found, expected)


@each_sampler
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, pd.DataFrame, pl.DataFrame])
def test_the_storage_of_features_changes_nothing(sampler, form):
    X, Y = draw(n_features=20)
    X = X.clip(0).astype(np.float32)
    expected, _ = sampler(random_state=0).fit_resample(X, Y)
    found, _ = sampler(random_state=0).fit_resample(form(X), Y)
    assert sparse.issparse(found) or isinstance(found, form)
    found = found.toarray() if sparse.issparse(found) else found.to_numpy()
    assert found.dtype == np.float32
    assert_allclose(found, expected, atol=1e-6)


def test_a_nominal_column_takes_the_commonest_value_of_the_neighbours():
    X = pd.DataFrame(
        {
            "size": np.arange(16),
            "colour": pd.Categorical(["red"] * 12 + ["blue", "blue", "blue", "red"]),
            "note": [f"note {at}" for at in range(16)],
        }
    )
    found, _ = MLSMOTE(random_state=0).fit_resample(X, ["small"] * 12 + ["large"] * 4)
    assert found["colour"][16:].tolist() == ["blue"] * 4
    assert found["colour"].dtype == "category"
    assert found["note"][16:].tolist() == X["note"][12:].tolist()
    assert found["size"][16:].between(12, 15).all()


@each_sampler
@pytest.mark.parametrize("Y", [np.eye(4), np.zeros((4, 2)), np.ones((4, 1))])
def test_nothing_is_added_without_a_minority(sampler, Y):
    X_new, Y_new = sampler().fit_resample(np.eye(4), Y)
    assert_array_equal(X_new, np.eye(4))
    assert_array_equal(Y_new, Y)


def test_only_the_random_sampler_takes_raw_text(make_pipeline):
    Y = draw()[1]
    texts = [" ".join(f"word{tag}" for tag in row) + " text" for row in tags(Y)]
    steps = TfidfVectorizer(), skmlx.LinearClassifier(C=100)
    assert make_pipeline(RandomOverSampler(), *steps).fit(texts, tags(Y)).score(texts, tags(Y)) == 1
    with pytest.raises(ValueError, match="RandomOverSampler"):
        MLSMOTE().fit_resample(texts, Y)


@pytest.mark.parametrize("form", ["array", "frame", "tags", "csr"])
def test_the_groups_survive_a_pickle_but_not_a_selection(form):
    X, Y = draw()
    sampler = MLSMOTE(random_state=0)
    _, target = sampler.fit_resample(X, TARGETS[form](Y))
    assert_array_equal(row_groups_of(pickle.loads(pickle.dumps(target))), sampler.groups_)
    assert row_groups_of(target[::-1]) is None


@each_sampler
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        skmlx.TunedThresholdClassifier(),
        skmlx.CalibratedClassifier(),
        skmlx.StackingClassifier(),
        skmlx.AutoClassifier(effort="fast", n_jobs=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_no_inner_fold_parts_an_added_row_from_its_sources(
    sampler, model, routing, monkeypatch, make_pipeline
):
    splits, split = [], _folds.MultilabelStratifiedGroupKFold.split

    def record(self, X, y, groups):
        splits.extend(folds := list(split(self, X, y, groups)))
        return folds

    monkeypatch.setattr(_folds.MultilabelStratifiedGroupKFold, "split", record)
    (X, Y), patients = draw(), np.arange(120) // 2
    pipeline = make_pipeline(sampler(random_state=0), model)
    keyword = "groups" if routing else f"{pipeline.steps[1][0]}__groups"
    with config_context(enable_metadata_routing=routing):
        pipeline.fit(X, Y, **{keyword: patients})
    groups, sources = pipeline[0].groups_, pipeline[0].sample_indices_
    whole = [(train, test) for train, test in splits if len(train) + len(test) == len(groups)]
    assert whole
    for train, test in whole:
        assert not set(groups[train]) & set(groups[test])
        assert not set(patients[sources[train]]) & set(patients[sources[test]])


@each_sampler
def test_early_stopping_keeps_added_rows_with_their_sources(sampler, monkeypatch, make_pipeline):
    parts, split = [], _training.train_test_split

    def record(*arrays, groups, **options):
        parts.extend(found := split(*arrays, groups=groups, **options))
        return found

    monkeypatch.setattr(_training, "train_test_split", record)
    trees = skmlx.BoostedTreesClassifier(early_stopping=True)
    pipeline = make_pipeline(sampler(random_state=0), trees)
    pipeline.fit(*draw(n_rows=600))
    learnt, watched = (set(pipeline[0].groups_[rows]) for rows in parts)
    assert watched
    assert not learnt & watched


@each_sampler
def test_a_sampler_can_be_saved(sampler, tmp_path):
    model = sampler(random_state=0).fit(*draw())
    skmlx.save(model, tmp_path / "sampler")
    assert_array_equal(skmlx.load(tmp_path / "sampler").groups_, model.groups_)


@each_sampler
def test_added_rows_weigh_what_their_seeds_weigh(sampler, make_pipeline):
    (X, Y), weight = draw(), np.linspace(1, 3, 120)
    pipeline = make_pipeline(sampler(random_state=0), skmlx.LinearClassifier())
    pipeline.fit(X, Y, linearclassifier__sample_weight=weight)
    rows = sampler(random_state=0).fit_resample(X, Y)
    expected = skmlx.LinearClassifier().fit(*rows, weight[pipeline[0].sample_indices_])
    assert_array_equal(pipeline[1].coef_, expected.coef_)


def test_synthetic_rows_do_not_make_noise_look_learnable():
    X, Y = draw(n_rows=1500, n_features=30)
    X_new, Y_new = MLSMOTE(random_state=0).fit_resample(X, Y)

    def held_out_auc(target):
        model = KNeighborsClassifier(1)
        proba = cross_val_predict(model, X_new, target, cv=3, method="predict_proba")
        return roc_auc_score(Y[:, 3:], proba[:1500, 3:], average="macro")

    assert held_out_auc(Y_new) < 0.57
    assert held_out_auc(np.array(Y_new)) > 0.7


@pytest.mark.parametrize(
    "model", [skmlx.SelectiveClassifier(), skmlx.TunedThresholdClassifier(min_recall=0.9)]
)
def test_a_promise_goes_around_a_sampler_and_not_after_it(model, make_pipeline):
    X, Y = draw()
    with pytest.raises(ValueError, match="prove nothing"):
        make_pipeline(MLSMOTE(), model).fit(X, Y)
