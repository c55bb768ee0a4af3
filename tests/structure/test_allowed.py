"""The best allowed set and coherent scores, against brute force."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skmlx._data.constraints import LabelRules
from skmlx._data.labels import Labels
from skmlx.decision import Constraining, Decoding, Output, _allowed, allowed_top_k, repaired
from tests.structure.rules import allowed_sets, random_rules

N = 7
NAMES = np.arange(N)
SEEDS = st.integers(0, 2**16)
QUICK = settings(max_examples=60, deadline=None, derandomize=True)


def coherent_output(rules, seed):
    proba = np.random.default_rng(seed).random((6, N))
    return Constraining(rules.in_columns(NAMES)).apply(Output.of(proba))


@pytest.mark.parametrize("cells", [2**22, -N], ids=["branch and bound", "integer program"])
@QUICK
@given(random_rules(N), SEEDS, st.integers(0, 3), st.integers(0, N))
def test_a_repaired_set_is_the_best_allowed_one(cells, rules, seed, fewest, room):
    allowed, most = allowed_sets(N, rules), max(1, fewest + room)
    assume(len(allowed))
    rng = np.random.default_rng(seed)
    gains = rng.normal(rng.normal(), size=(4, N))
    everything = np.ones(gains.shape, bool)
    assume(not allowed.all(axis=1).any())
    with mock.patch.object(_allowed, "_CELLS_PER_ROW", cells):
        sets = repaired(rules.in_columns(NAMES), everything, gains, fewest, most)
    sizes = allowed.sum(axis=1)
    misses = np.maximum(0, np.maximum(fewest - sizes, sizes - most))
    candidates = allowed[misses == misses.min()]
    assert_array_equal(sets, candidates[(gains @ candidates.T).argmax(axis=1)])


@QUICK
@given(random_rules(N), SEEDS)
def test_the_top_k_is_the_likeliest_allowed_set_of_up_to_k_labels(rules, seed):
    allowed = allowed_sets(N, rules)
    allowed = allowed[np.isin(allowed.sum(axis=1), [1, 2, 3])]
    assume(len(allowed))
    output = coherent_output(rules, seed)
    columns, scores = allowed_top_k(output.constraints, output.scores(), 3)
    assert_allclose(scores.sum(axis=1), (output.scores() @ allowed.T).max(axis=1), atol=1e-9)
    assert (np.diff(scores) <= 0).all()
    for row in columns:
        assert np.isin(NAMES, row).tolist() in allowed.tolist()


@QUICK
@given(random_rules(N), SEEDS)
def test_decoding_for_subset_accuracy_gives_the_likeliest_allowed_set(rules, seed):
    allowed = allowed_sets(N, rules)
    assume(len(allowed))
    proba = np.random.default_rng(seed).random((5, N))
    output = Output(lambda: proba, False, constraints=rules.in_columns(NAMES))
    likelihood = np.where(allowed, proba[:, None], 1 - proba[:, None]).prod(axis=2)
    assert_array_equal(Decoding(None).apply(output).sets(), allowed[likelihood.argmax(axis=1)])


@QUICK
@given(random_rules(N), SEEDS)
def test_no_child_is_above_its_parent_and_no_group_above_one(rules, seed):
    proba = coherent_output(rules, seed).scores()
    for child, parents in rules.parents.items():
        assert (proba[:, [child]] <= proba[:, parents]).all()
    for group in rules.exclusive + rules.exactly_one:
        assert (proba[:, group].sum(axis=1) <= 1 + 1e-9).all()
    assert (proba >= 0).all()


@QUICK
@given(random_rules(N), SEEDS)
def test_the_marginals_of_a_distribution_over_allowed_sets_stay_as_they_are(rules, seed):
    allowed, constraints = allowed_sets(N, rules), rules.in_columns(NAMES)
    # With several ancestors in common, their marginals do not tell how often all are on.
    assume(len(allowed) and (np.diff(constraints.conditions.indptr) <= 1).all())
    proba = np.random.default_rng(seed).dirichlet(np.ones(len(allowed)), 3) @ allowed
    assert_allclose(Constraining(constraints).apply(Output.of(proba)).scores(), proba, atol=1e-9)


def test_required_groups_share_out_their_parents_probability():
    rules = LabelRules.read({2: 0, 3: 0}, exactly_one=[[2, 3], [0, 1]])
    output = Output.of(np.array([[0.6, 0.2, 0.1, 0.2]]))
    proba = Constraining(rules.in_columns(np.arange(4))).apply(output).scores()
    assert_allclose(proba, [[0.75, 0.25, 0.25, 0.5]])


@QUICK
@given(random_rules(N))
def test_the_sets_that_break_no_rule_are_the_allowed_ones(rules):
    every, constraints = allowed_sets(N, LabelRules()), rules.in_columns(NAMES)
    labels = Labels.unnamed(every)
    n_broken = constraints.broken_groups(labels).sum(axis=1)
    n_broken += constraints.hierarchy.orphans(labels).sum(axis=1)
    assert_array_equal(every[n_broken == 0], allowed_sets(N, rules))


def test_many_independent_conflicts_are_each_solved():
    parents = {2 * at + 1: 2 * at for at in range(60)}
    gains = np.random.default_rng(0).random((2, 120)) * np.tile([-1, 1], 60)
    sets = repaired(LabelRules.read(parents).in_columns(np.arange(120)), gains > 0, gains)
    assert_array_equal(sets, (gains[:, ::2] + gains[:, 1::2] > 0).repeat(2, axis=1))
