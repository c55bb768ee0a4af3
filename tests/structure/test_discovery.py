"""The rules that AutoClassifier finds by itself."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact
from sklearn.metrics import f1_score

from skmlx import AutoClassifier, predict_labels
from skmlx._data.constraints import LabelRules
from skmlx._data.labels import Labels, read_labels
from skmlx.auto import _structure
from skmlx.structure import checked_constraints, find_rules
from tests.structure.rules import allowed_sets, animals, is_allowed, random_rules


def found_in(Y, units=None):
    return find_rules(read_labels(Y), units, LabelRules())


def test_the_rules_of_a_taxonomy_are_found_without_those_that_follow():
    found = found_in(animals(1500)[1])
    assert found.parents["cat"] == found.parents["dog"] == ["pet"]
    assert set(found.parents["tabby"]) == {"cat", "striped"}
    assert found.none_label == ["nothing"]
    groups = list(map(set, found.exclusive + found.exactly_one))
    assert {"day", "night"} in groups
    assert {"cat", "dog"} in map(set, found.exactly_one)
    assert not any({"tabby", "dog"} <= group for group in groups)


@pytest.mark.parametrize("n_on", range(10, 40, 3))
def test_an_exclusion_is_kept_when_fishers_test_rejects_independence(n_on):
    Y = np.zeros((100, 2), int)
    Y[:n_on, 0] = Y[-15:, 1] = 1
    p_value = fisher_exact([[0, n_on], [15, 85 - n_on]], alternative="less").pvalue
    n_rules = 3 * math.comb(2, 2) + 2
    assert bool(found_in(Y).exclusive) == (p_value < 0.01 / n_rules)


def test_independent_labels_show_no_rule():
    rng = np.random.default_rng(0)
    assert not found_in(rng.random((600, 400)) < rng.uniform(0.01, 0.2, 400))


def rival_topics(n_rows):
    """Five languages that seldom meet, each with a library that is seldom used without it."""
    rng = np.random.default_rng(0)
    languages = np.eye(8, 5, dtype=bool)[rng.integers(8, size=n_rows)]
    libraries = languages & (rng.random(languages.shape) < 0.15)
    return np.c_[
        languages | (rng.random(languages.shape) < 0.002),
        libraries | (rng.random(languages.shape) < 0.0003),
        rng.random((n_rows, 3)) < 0.3,
    ]


@pytest.mark.parametrize("n_rows", [500, 1500, 5000])
def test_tendencies_are_not_taken_for_rules(n_rows):
    assert not found_in(rival_topics(n_rows))


@pytest.mark.parametrize(("n_rows", "share_graded"), [(300, 1), (2000, 0.6)])
def test_severities_exclude_each_other_although_some_rows_have_none(n_rows, share_graded):
    rng = np.random.default_rng(0)
    is_ill = rng.random((n_rows, 1)) < 0.7
    grades = np.eye(3, dtype=bool)[rng.integers(3, size=n_rows)]
    grades &= rng.random((n_rows, 1)) < share_graded
    found = found_in(np.c_[grades & is_ill, (rng.random((n_rows, 4)) < 0.4) & is_ill, ~is_ill])
    assert (found.exclusive, found.none_label) == ([[0, 1, 2]], [7])


def test_an_only_child_is_found_under_a_much_commoner_parent():
    draws = np.random.default_rng(0).random((600, 1))
    assert found_in(draws < [0.4, 0.08]).parents == {1: [0]}


def test_copies_of_a_row_are_evidence_once():
    Y = np.tile(np.eye(2, dtype=int), (40, 1))
    assert found_in(Y).exactly_one == [[0, 1]]
    assert not found_in(Y, units=np.arange(80) % 8)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(random_rules(6), st.integers(0, 99), st.sampled_from([0, 0.3]))
def test_found_rules_hold_in_every_row_and_never_contradict(rules, seed, gaps):
    allowed, rng = allowed_sets(6, rules), np.random.default_rng(seed)
    assume(len(allowed))
    Y = allowed[rng.choice(len(allowed), 400, p=rng.dirichlet(np.ones(len(allowed)) / 2))]
    missing = rng.random(Y.shape) < gaps
    labels = Labels.unnamed(Y & ~missing, missing)
    found = find_rules(labels, None, LabelRules())
    checked_constraints(found, labels, warn=False)
    for row in np.unique(Y[~missing.any(axis=1)], axis=0):
        assert is_allowed(set(np.flatnonzero(row).tolist()), found)


def test_auto_lists_and_keeps_what_it_finds_unless_told_not_to():
    (X, tags), (new, _) = animals(400), animals(seed=1)

    def n_broken(model):
        rows = predict_labels(model, new) + predict_labels(model, new, threshold=0.1)
        rows += predict_labels(model, new, k=3)
        return sum("nothing" in row and len(row) > 1 for row in rows)

    model = AutoClassifier("f1_macro", effort="fast", random_state=0).fit(X, tags)
    assert ["none label", ("nothing",), "found"] in model.rules_.to_numpy().tolist()
    assert n_broken(model) == 0
    model.set_params(find_rules=False).fit(X, tags)
    assert model.rules_.empty
    assert n_broken(model) > 0


def test_found_groups_neither_force_a_label_past_a_threshold_nor_cut_a_ranking_short():
    rng = np.random.default_rng(0)
    Y = pd.DataFrame(np.eye(3, dtype=int)[rng.integers(3, size=150)], columns=list("abc"))
    X = Y.to_numpy() + rng.normal(size=Y.shape)
    model = AutoClassifier(effort="fast", random_state=0).fit(X, Y)
    assert model.rules_["rule"].tolist() == ["exactly one"]
    assert (model.predict(X).sum(axis=1) == 1).all()
    assert {} in predict_labels(model, X, threshold=0.9)
    assert {len(row) for row in predict_labels(model, X, k=2)} == {2}


def test_the_scored_rows_have_no_part_in_finding_rules(monkeypatch):
    sizes = []

    def counting(labels, units, given):
        sizes.append(len(labels))
        return find_rules(labels, units, given)

    monkeypatch.setattr(_structure, "find_rules", counting)
    AutoClassifier(effort="fast", random_state=0).fit(*animals(200))
    assert sorted(sizes) == [160] * 5 + [200]


def test_free_tags_that_only_tend_to_come_with_another_give_no_rule():
    def tags(seed):
        """Twelve topics. Each has a tag that comes without it in one row of eight."""
        rng = np.random.default_rng(seed)
        topics = rng.random((200, 12)) < 0.12
        strays = rng.random(topics.shape) < 0.012
        return np.c_[topics, (topics & (rng.random(topics.shape) < 0.6)) | strays]

    assert sum(bool(found_in(tags(seed))) for seed in range(20)) <= 1


def test_rules_with_few_rows_each_support_each_other():
    leaves = np.eye(8, dtype=bool)[np.arange(96) % 8]
    parents = found_in(np.c_[leaves, leaves[:, ::2] | leaves[:, 1::2]]).parents
    assert parents == {leaf: [8 + leaf // 2] for leaf in range(8)}


def test_a_topic_that_is_always_alone_forces_no_guess_into_unclear_rows():
    def rows(n_rows, seed):
        """Half of the rows say nothing about their labels."""
        rng = np.random.default_rng(seed)
        Y = np.eye(20, dtype=int)[rng.integers(1, 20, size=(2, n_rows))].max(axis=0)
        Y[rng.random(n_rows) < 0.15] = np.eye(20)[0]
        is_clear = (rng.random(n_rows) < 0.5) | (Y[:, 0] == 1)
        return Y * is_clear[:, None] + 0.05 * rng.normal(size=Y.shape), Y

    train, (X, Y) = rows(400, 0), rows(2000, 1)
    model = AutoClassifier(effort="fast", random_state=0).fit(*train)
    free = AutoClassifier(effort="fast", find_rules=False, random_state=0).fit(*train)
    assert model.rules_["rule"].tolist() == ["none label"]
    predicted = model.predict(X)
    assert not predicted[predicted[:, 0] == 1, 1:].any()
    scores = [f1_score(Y, each.predict(X), average="micro") for each in (model, free)]
    assert scores[0] > scores[1] - 0.005
