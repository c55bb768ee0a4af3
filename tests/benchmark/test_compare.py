import sys
import time

import numba
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn import config_context, metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skmlx import (
    AutoClassifier,
    BinaryRelevance,
    NeuralClassifier,
    StackingClassifier,
    TunedThresholdClassifier,
)
from skmlx.benchmark import BaselineClassifier, _cell, _clock, _strategies, compare, strategies
from skmlx.datasets import make_multilabel
from skmlx.metrics import get_scorer
from tests.benchmark.models import Recorder, Scripted, logged

LINEAR = ["relevance", "chain", "powerset", "output-code"]


def table(results):
    return results.to_frame().set_index("strategy")


def errors(results):
    return table(results)["error"].dropna().to_dict()


def test_scores_equal_those_of_scikit_learns_cross_validation(data):
    model, cv = OneVsRestClassifier(LogisticRegression()), KFold(3, shuffle=True, random_state=1)
    results = compare(
        {"ovr": model}, *data, cv=cv, preprocessor=StandardScaler(), tune_thresholds=False
    )
    ours = results.to_frame(per_fold=True).query("strategy == 'ovr'")
    names = {"f1_micro": "f1_micro", "f1_macro": "f1_macro", "subset_accuracy": "accuracy"}
    theirs = cross_validate(make_pipeline(StandardScaler(), model), *data, cv=cv, scoring=names)
    for name in names:
        np.testing.assert_allclose(ours[name], theirs[f"test_{name}"])
    assert table(results).loc["ovr", "f1_micro_std"] == pytest.approx(ours["f1_micro"].std())
    assert not hasattr(model, "estimators_")


def test_a_test_set_is_scored_as_scikit_learn_scores_it(data):
    X, Y = data
    model = OneVsRestClassifier(LogisticRegression())
    results = compare(
        {"ovr": model},
        X[:150],
        Y[:150],
        test=(X[150:], Y[150:]),
        preprocessor=None,
        tune_thresholds=False,
    )
    row, predicted = table(results).loc["ovr"], model.fit(X[:150], Y[:150]).predict(X[150:])
    assert row["hamming_loss"] == pytest.approx(metrics.hamming_loss(Y[150:], predicted))
    per_label = metrics.f1_score(Y[150:], predicted, average=None)
    np.testing.assert_allclose(results.label_f1()["ovr"], per_label)
    assert 0 < row["f1_micro_std"] < 0.1
    assert results.verdict().winner == "ovr"


def test_test_labels_that_training_lacks_are_misses():
    X, tags = np.tile(np.eye(2), (10, 1)), [["a"], ["b"]] * 10
    results = compare(["relevance"], X, tags, test=(np.eye(2), [["a", "new"], ["b"]]))
    assert table(results).loc["relevance", "f1_micro"] == pytest.approx(0.8)
    assert any("'new'" in note for note in results.notes())


@pytest.mark.parametrize("tune", [False, True, "auto"])
def test_shuffled_labels_score_at_the_baseline(tune):
    """With 400 features for 200 rows, anything learnt from test rows would show."""
    X, Y = make_multilabel(200, 400, 6, random_state=0)
    Y = np.random.default_rng(0).permutation(Y)
    select = SelectKBest(lambda X, Y: np.abs((X - X.mean(0)).T @ Y).max(axis=1), k=20)
    results = compare(
        LINEAR, X, Y, preprocessor=select, metrics=["roc_auc_macro"], tune_thresholds=tune
    )
    scores = table(results)
    assert scores["roc_auc_macro"].between(0.42, 0.58).all()
    assert (scores["f1_micro"] < scores.loc["baseline", "f1_micro"] + 0.02).all()
    assert results.verdict().winner is None
    opening = {False: "No thresholds", True: "Thresholds were tuned", "auto": "Each strategy has"}
    assert results.notes()[0].startswith(opening[tune])
    assert ("TunedThresholdClassifier" in results.code()) == (tune is True)
    leaky = compare(["relevance"], select.fit_transform(X, Y), Y, metrics=["roc_auc_macro"])
    assert table(leaky).loc["relevance", "roc_auc_macro"] > 0.6


def test_features_are_prepared_once_per_fold_and_groups_stay_whole(data, tmp_path):
    groups, path = np.arange(240) // 8, tmp_path / "log"
    X = np.column_stack([np.arange(240), data.X])
    compare(LINEAR, X, data.Y, cv=3, groups=groups, keep=[0], preprocessor=Recorder(path))
    seen = [np.array(line.split()[1].split(","), dtype=int) for line in logged(path)]
    assert len(seen) == 3
    assert (np.bincount(np.concatenate(seen)) == 2).all()
    assert all(set(np.bincount(groups[rows])) == {0, 8} for rows in seen)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("kind", ["default", "tuned", "wrapper", "stack", "pipeline", "search"])
def test_inner_splits_keep_groups_whole(data, tmp_path, kind, routing):
    groups, path = np.arange(240) // 8, tmp_path / "log"
    X = np.column_stack([np.arange(240), data.X])
    spy = make_pipeline(Recorder(path), BinaryRelevance())
    grid = {"binaryrelevance__estimator__C": [1]}
    entrant = {
        "default": spy,
        "tuned": spy,
        "wrapper": TunedThresholdClassifier(spy),
        "stack": StackingClassifier(spy),
        "pipeline": make_pipeline(FunctionTransformer(), TunedThresholdClassifier(spy)),
        "search": GridSearchCV(spy, grid, cv=GroupKFold(2)),
    }[kind]
    with config_context(enable_metadata_routing=routing):
        tune = {"default": "auto", "tuned": True}.get(kind, False)
        results = compare(
            {kind: entrant}, X, data.Y, cv=2, groups=groups, keep=[0], tune_thresholds=tune
        )
    assert errors(results) == {}
    seen = [np.array(line.split()[1].split(","), dtype=int) for line in logged(path)]
    assert min(map(len, seen)) < 100
    assert all(set(np.bincount(groups[rows])) == {0, 8} for rows in seen)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("model", [AutoClassifier(effort="fast"), NeuralClassifier(epochs=1)])
def test_auto_and_networks_are_given_the_groups_of_their_rows(data, monkeypatch, model, routing):
    given, fit = [], type(model)._fit

    def recording_fit(self, rows):
        if len(rows) > 4:  # not the network that warms up
            given.append(set(np.bincount(rows.groups)) - {0})
        fit(self, rows)

    monkeypatch.setattr(type(model), "_fit", recording_fit)
    with config_context(enable_metadata_routing=routing):
        results = compare(
            {"a": model}, data, cv=2, groups=np.arange(240) // 8, tune_thresholds=False
        )
    assert errors(results) == {}
    assert given == [{8}, {8}]


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_boosters_enter_and_their_code_rebuilds_them(data, library):
    module, (X, Y) = pytest.importorskip(library), data
    if library == "xgboost":
        model = module.XGBClassifier(max_depth=2, n_estimators=20, n_jobs=1)
    elif library == "lightgbm":
        base = module.LGBMClassifier(max_depth=2, n_estimators=20, n_jobs=1, verbose=-1)
        model = BinaryRelevance(base)
    else:
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        model = module.CatBoostClassifier(20, max_depth=2, loss_function="MultiLogloss", **quiet)
    results = compare({"a": model}, X[:150], Y[:150], test=(X[150:], Y[150:]))
    assert results.verdict().standing.index[0] == "a"
    assert "max_depth=2" in results.code()
    assert "None" not in results.code()
    namespace = {}
    exec(results.code(), namespace)
    predicted = namespace["model"].fit(X[:150], Y[:150]).predict(X[150:])
    f1 = metrics.f1_score(Y[150:], predicted, average="micro")
    assert f1 == pytest.approx(table(results).loc["a", "f1_micro"])
    grouped = compare({"a": model}, X, Y, cv=2, groups=np.arange(240) // 8, tune_thresholds=True)
    assert errors(grouped) == {}


def test_text_scores_the_same_under_pandas_output():
    texts = ["red apple pie", "blue sky above", "red sky tonight", "green grass grows"] * 10
    frame = pd.DataFrame({"text": [f"{text} word{i}" for i, text in enumerate(texts)]})
    tags = [["red"], ["sky"], ["red", "sky"], []] * 10
    entrants = strategies("relevance") | {"auto": AutoClassifier(effort="fast")}
    with config_context(transform_output="pandas"):
        results = compare(entrants, frame, tags, cv=2)
    assert table(results).loc[list(entrants), "f1_micro"].tolist() == [1, 1]


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_any_local_joblib_backend_gives_the_same_scores(data, backend):
    with parallel_config(backend=backend, n_jobs=2):
        spread = compare(["relevance"], data, cv=2)
    alone = compare(["relevance"], data, cv=2)
    assert [cell.scores for cell in spread.cells] == [cell.scores for cell in alone.cells]


@pytest.mark.parametrize("scoring", ["neg_hamming_loss", get_scorer("hamming_loss")])
def test_scoring_means_what_it_means_elsewhere(data, scoring):
    results = compare(["relevance"], data, scoring=scoring)
    assert results.verdict().standing.name == "hamming_loss"
    assert results.verdict().winner == "relevance"


def test_searches_forests_and_scikit_multilearn_enter_despite_a_constant_label(data):
    problem_transform = pytest.importorskip("skmultilearn.problem_transform")
    entrants = {
        "search": GridSearchCV(BinaryRelevance(), {"estimator__C": [0.1, 1]}, cv=2),
        "forest": RandomForestClassifier(10),
        "other": problem_transform.BinaryRelevance(LogisticRegression()),
    }
    Y = np.column_stack([data.Y, np.arange(240) == 0])
    results = compare(entrants, data.X, Y, cv=2)
    assert errors(results) == {}
    assert results.verdict().standing.index[-1] == "baseline"


@pytest.mark.parametrize("base", ["logistic", "svm", "tree"])
def test_peers_run_on_the_same_base_model(data, base):
    pytest.importorskip("skmultilearn")
    results = compare(strategies(LINEAR, base=base, peers=True), *data, cv=2)
    f1 = table(results)["f1_micro"]
    assert errors(results) == {}
    for peer in ("sklearn-relevance", "skmultilearn-relevance"):
        assert f1[peer] == pytest.approx(f1["relevance"], abs=0.03)


def test_every_named_strategy_learns(data):
    entrants = {name: s for name, s in strategies("all").items() if not s.missing_extra()}
    results = compare(entrants, data.X[:160], data.Y[:160], test=(data.X[160:], data.Y[160:]))
    assert errors(results) == {}
    assert table(results)["ranking_average_precision"].idxmin() == "baseline"


@pytest.fixture
def no_tensorflow(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("skmlx.neural._")]:
        if {"tf", "keras"} & set(vars(sys.modules[name])):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    monkeypatch.setitem(sys.modules, "keras", None)


def test_the_network_runs_without_tensorflow(data, no_tensorflow):
    results = compare(strategies("neural"), data, cv=2)
    assert errors(results) == {}
    assert table(results)["ranking_average_precision"].idxmax() == "neural"


def test_a_large_network_without_tensorflow_gives_the_remedy(data, no_tensorflow):
    X = np.random.default_rng(0).normal(size=(240, 2100))
    results = compare(strategies("neural"), X, data.Y, cv=2)
    assert "pip install 'skmlx[neural]'" in errors(results)["neural"]


def test_a_peer_that_is_not_installed_is_skipped_with_the_remedy(data, monkeypatch):
    monkeypatch.setattr(_strategies, "find_spec", lambda name: None)
    results = compare(strategies("relevance,skmultilearn-chain"), data, cv=2)
    assert list(errors(results)) == ["skmultilearn-chain"]
    assert "pip install 'skmlx[peers]'" in repr(results)


def test_the_powerset_is_pruned_only_where_it_would_be_costly(data):
    powerset = strategies()["powerset"]
    assert powerset.build(*data).max_sets is None
    Y = np.random.default_rng(0).random((5000, 20)) < 0.3
    assert powerset.build(np.broadcast_to(1.0, (5000, 2000)), Y).max_sets < 1000


def test_pipelines_get_raw_text_and_the_others_encoded_text():
    texts = ["red apple pie", "blue sky above", "red sky tonight", "green grass grows"] * 10
    tags = [["red"], ["sky"], ["red", "sky"], []] * 10
    own = make_pipeline(TfidfVectorizer(), BinaryRelevance())
    results = compare({"own": own, "plain": BinaryRelevance()}, texts, tags, cv=2)
    assert table(results).loc[["own", "plain"], "f1_micro"].tolist() == [1, 1]
    assert "FeatureEncoder" in results.code("plain")
    assert "FeatureEncoder" not in results.code("own")


@pytest.mark.parametrize("form", ["sparse", "gaps", "classes", "binary", "one label", "frame"])
def test_every_target_form_is_compared(data, form):
    X, Y = data
    target = {
        "sparse": sparse.csr_array(Y),
        "gaps": np.where(np.random.default_rng(0).random(Y.shape) < 0.2, np.nan, Y),
        "classes": np.array(["a", "b", "c"])[Y[:, 0] + Y[:, 0] * Y[:, 1]],
        "binary": np.array(["no", "yes"])[Y[:, 0]],
        "one label": Y[:, :1],
        "frame": pd.DataFrame(Y, columns=list("abcde")),
    }[form]
    entrants = {"ours": BinaryRelevance(), "theirs": OneVsRestClassifier(LogisticRegression())}
    results = compare(entrants, X, target, cv=3)
    assert list(errors(results)) == ["theirs"] * (form == "gaps")
    assert results.verdict().standing.index[-1] == "baseline"


def test_a_failure_is_a_row_and_is_not_repeated_on_every_fold(data, tmp_path):
    broken = Scripted("raise", tmp_path / "log", at=2)
    results = compare({"broken": broken, "fine": BinaryRelevance()}, data)
    assert errors(results) == {"broken": "failed: RuntimeError: no [bold]luck"}
    assert np.isnan(table(results).loc["broken", "f1_micro"])
    assert results.verdict().winner == "fine"
    assert len(logged(tmp_path / "log")) == 2
    assert "no [bold]luck" in repr(results)


def test_a_model_that_writes_into_its_input_harms_no_other(data):
    alone = compare({"a": BinaryRelevance()}, data, cv=2)
    after = compare({"vandal": Scripted("scribble"), "a": BinaryRelevance()}, data, cv=2)
    assert table(after).loc["a", "f1_micro"] == table(alone).loc["a", "f1_micro"]


def test_warnings_of_a_model_reach_the_notes(data):
    results = compare({"hasty": OneVsRestClassifier(LogisticRegression(max_iter=1))}, data, cv=2)
    assert any(note.startswith("hasty warned: ConvergenceWarning") for note in results.notes())


def test_very_many_labels_are_ranked_from_each_rows_best(data, monkeypatch):
    dense = table(compare(["relevance"], data, cv=2))
    monkeypatch.setattr(_cell, "_MAX_DENSE_CELLS", 10)
    columns = ["f1_micro", "ranking_average_precision"]
    pd.testing.assert_frame_equal(
        table(compare(["relevance"], data, cv=2))[columns], dense[columns]
    )


def test_the_code_rebuilds_the_model_that_was_scored(data):
    X, Y = data
    search = GridSearchCV(RandomForestClassifier(5), {"max_depth": np.array([2, 4])}, cv=KFold(2))
    entrants = strategies(["output-code"], base="svm") | {"search": search}
    results = compare(entrants, X[:150], Y[:150], test=(X[150:], Y[150:]))
    for name in entrants:
        namespace = {}
        exec(results.code(name), namespace)
        predicted = namespace["model"].fit(X[:150], Y[:150]).predict(X[150:])
        f1 = metrics.f1_score(Y[150:], predicted, average="micro")
        assert f1 == pytest.approx(table(results).loc[name, "f1_micro"])


def test_the_clock_and_the_deadline_stand_still_while_numba_compiles(monkeypatch):
    deadlines, square = [], numba.njit(lambda x: x * x)
    monkeypatch.setattr(_clock, "set_deadline", deadlines.append)
    start = time.perf_counter()
    result, seconds = _clock.Clock(100).time(lambda: square(3))
    assert result == 9
    assert seconds < time.perf_counter() - start
    assert deadlines[:2] == [100, None]
    assert 100 - seconds <= deadlines[-2] < 100
    assert deadlines[-1] is None


@pytest.mark.parametrize("scoring", ["f1_micro", "subset_accuracy"])
def test_no_constant_set_beats_the_baseline(data, scoring):
    X, Y = data

    def score(predicted):
        if scoring == "f1_micro":
            return metrics.f1_score(Y, predicted, average="micro")
        return metrics.accuracy_score(Y, predicted)

    best = max(score(np.tile(bits, (len(Y), 1))) for bits in np.ndindex(*[2] * 5))
    assert score(BaselineClassifier(scoring).fit(X, Y).predict(X)) == best


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimators": BinaryRelevance()}, "must be a dict"),
        ({"estimators": {"baseline": BinaryRelevance()}}, "Rename"),
        ({"estimators": {"a": BinaryRelevance}}, "instance"),
        ({"estimators": ["relevanse"]}, "'relevance'.*not 'relevanse'"),
        ({"estimators": []}, "nothing to compare"),
        ({"scoring": "f1_mikro"}, "Did you mean"),
        ({"scoring": "roc_auc", "tune_thresholds": True}, "cannot be tuned"),
        ({"tune_thresholds": "yes"}, "'auto'"),
        ({"time": np.arange(3)}, "3 entries"),
        ({"timeout": 0}, "timeout"),
        ({"cv": 1000}, "240"),
        ({"Y": np.ones((3, 2))}, "240 rows of X, but 3"),
        ({"Y": np.zeros((240, 2))}, "no row with a label"),
        ({"test": (np.ones((2, 12)), np.ones((2, 5))), "groups": np.arange(240)}, "Pass one"),
        ({"preprocessor": "scale"}, "transformer"),
    ],
)
def test_bad_arguments_are_named(data, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(**{"estimators": ["relevance"], "X": data.X, "Y": data.Y} | change)
