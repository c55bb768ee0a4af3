"""Files that a release has written must go on giving what they gave."""

import json
import pkgutil
import re
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, clone

import skmlx
from skmlx.benchmark import Results
from skmlx.cli import main
from skmlx.persistence import ModelFileError, read_metadata
from skmlx.persistence._format1._upgrades import _network
from tests.estimators import HAS_TENSORFLOW
from tests.persistence.archives import members
from tests.persistence.samples import outputs, rows_from_json, sample
from tests.persistence.store_models import FOLDER, write_encoder

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:.*trusted=:UserWarning"),
]
RELEASED = FOLDER / "format1"
ADDRESS = re.compile(r" at 0x\w+")
# A splitter prints all its parameters, also one that is newer than the file.
NEW_DEFAULT = re.compile(r",\s+split_copies=False(?=\))|split_copies=False,\s+")
SCORES = {"probabilities", "margins", "top scores"}
WITH_USERS_TREES = tuple(
    f"foreign-{name}" for name in ("embedding", "stacking", "trees", "tuned", "voting")
)


def minor(version):
    return tuple(map(int, version.split(".")[:2]))


SKLEARN = minor(sklearn.__version__)


@cache
def stored_under(path):
    return json.loads(members(path)["skmlx.json"])["versions"]["scikit-learn"]


def has_unreadable_trees(path):
    """scikit-learn's trees do not load across 1.10, and only Auto's own are converted."""
    is_across = (minor(stored_under(path)) < (1, 10)) != (SKLEARN < (1, 10))
    return is_across and path.name.startswith(WITH_USERS_TREES)


def skips(path):
    if path.name.startswith(("Neural", "network")):
        return pytest.mark.skipif(not HAS_TENSORFLOW, reason="needs the neural extra")
    if path.name.startswith(("foreign", "search")):
        return pytest.mark.skipif(SKLEARN < (1, 9), reason="holds estimators of scikit-learn 1.9")
    return ()


def files(pattern, unreadable=False):
    return [
        pytest.param(path, id=f"{path.parent.name}/{path.stem}", marks=skips(path))
        for path in sorted(FOLDER.glob(pattern))
        if has_unreadable_trees(path) == unreadable
    ]


@cache
def opened(path):
    record = read_metadata(path)
    return skmlx.load(path, trusted=record.get("trusted")), record


def assert_gives_its_record(model, record):
    found, expected = outputs(model, rows_from_json(record["rows"])), record["outputs"]
    assert found.keys() == expected.keys()
    for name in expected.keys() & SCORES:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-5, atol=1e-6, err_msg=name)
    for name in expected.keys() - SCORES:
        assert found[name] == expected[name], name


@pytest.mark.parametrize("path", files("format*/*.skmlx"))
def test_a_stored_model_predicts_what_it_predicted(path):
    assert_gives_its_record(*opened(path))


@pytest.mark.parametrize("path", files("format*/*.skmlx", unreadable=True))
def test_a_users_trees_that_cannot_be_loaded_name_the_version_to_install(path):
    remedy = re.escape(f"Install scikit-learn=={stored_under(path)},")
    with pytest.raises(ModelFileError, match=f"holds decision trees .*{remedy}"):
        skmlx.load(path)


@pytest.mark.parametrize("path", files("format1/*.skmlx"))
def test_a_model_of_format_1_is_the_same_after_it_is_saved_again(path, tmp_path):
    model, record = opened(path)
    skmlx.save(model, tmp_path / "again.skmlx")
    again = skmlx.load(tmp_path / "again.skmlx", trusted=record["trusted"])
    assert_gives_its_record(again, record)
    assert repr(again) == repr(model)
    if not (record["foreign"] or record["trusted"]):
        assert "schema.json" not in members(tmp_path / "again.skmlx")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", files("format*/*.skmlx"))
def test_a_stored_model_prints_as_it_did_and_its_clone_can_be_fitted(path, tmp_path, monkeypatch):
    model, record = opened(path)
    copy = clone(model)
    assert repr(copy) == repr(model)
    # scikit-learn prints what differs from its defaults, and it changes those.
    if minor(stored_under(path)) == SKLEARN or not path.name.startswith("foreign"):
        found, stored = (NEW_DEFAULT.sub("", text) for text in (repr(model), record["repr"]))
        assert ADDRESS.sub("", found) == ADDRESS.sub("", stored)
    if isinstance(copy, skmlx.AutoClassifier):
        copy.set_params(effort="fast")
    if path.name.startswith("pretrained"):
        monkeypatch.chdir(tmp_path)
        write_encoder()
    X, y, rows = sample(*record["sample"])
    copy.fit(X, y)
    if hasattr(copy, "fit_resample"):
        assert len(copy.groups_) > len(y)
    else:
        assert copy.predict(rows).shape == np.shape(record["outputs"]["sets"])


@pytest.mark.parametrize("path", files("*.skmlx"))
def test_the_first_stored_files_give_their_scores_and_can_be_cloned(path):
    model, record = opened(path)
    rows, scores = record["rows"], np.array(record["scores"])
    np.testing.assert_allclose(model.predict_proba(rows), scores, atol=1e-5)
    first = json.loads((RELEASED / "first_files.json").read_text())[path.name]
    assert model.predict(rows).tolist() == first["sets"]
    copy = clone(model)
    assert repr(copy) == repr(model) == first["repr"]
    assert copy.fit(rows * 5, np.tile(np.eye(4, 3), (5, 1))).predict(rows).shape == scores.shape


def test_a_stored_network_goes_on_learning():
    pytest.importorskip("tensorflow")
    model = skmlx.load(RELEASED / "network-partial.skmlx")
    X, Y, _ = sample("dense", "matrix")
    for _ in range(5):
        model.partial_fit(X, Y)
    assert model.n_iter_ == len(model.history_["loss"]) == 6
    assert model.history_["loss"][-1] < model.history_["loss"][0]


def test_stored_metadata_requests_are_kept():
    routing = skmlx.load(RELEASED / "requests.skmlx").estimator.get_metadata_routing()
    assert routing.consumes("fit", ["importance", "sample_weight"]) == {"importance"}


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_from_the_command_line_tags_a_file_as_it_did(version, tmp_path):
    folder = FOLDER / f"format{version}" / "trained"
    predict = ["predict", str(folder / "model.skmlx"), str(folder / "rows.csv")]
    main([*predict, "--out", str(tmp_path / "sets.csv")])
    assert (tmp_path / "sets.csv").read_text("utf-8") == (folder / "sets.csv").read_text("utf-8")
    main([*predict, "--out", str(tmp_path / "top.jsonl"), "--top-k", "3"])
    found, expected = (pd.read_json(at / "top.jsonl", lines=True) for at in (tmp_path, folder))
    pd.testing.assert_frame_equal(found[["id", "labels"]], expected[["id", "labels"]])
    np.testing.assert_allclose(found["scores"].tolist(), expected["scores"].tolist(), atol=1e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_stored_benchmark_results_give_their_tables(version):
    folder = FOLDER / f"format{version}" / "results"
    results = Results.load(folder)
    expected = pd.read_json(folder / "expected_table.json").drop(columns="error")
    pd.testing.assert_frame_equal(results.to_frame()[expected.columns], expected, check_dtype=False)
    expected = pd.read_json(folder / "expected_label_f1.json")
    pd.testing.assert_frame_equal(results.label_f1(), expected, check_dtype=False)
    assert "relevance" in results.to_html()


def test_every_public_estimator_transformer_and_sampler_is_in_a_file_of_format_2():
    names = [module.name for module in pkgutil.iter_modules(skmlx.__path__, "skmlx.")]
    packages = [skmlx, *(import_module(name) for name in names if "._" not in name)]
    public = [getattr(home, name) for home in packages for name in getattr(home, "__all__", [])]
    classes = {cls for cls in public if isinstance(cls, type) and issubclass(cls, BaseEstimator)}
    stored = {
        node["type"].rpartition(".")[2]
        for path in FOLDER.glob("format2/*.skmlx")
        for node in json.loads(members(path)["model.json"])["nodes"]
        if "type" in node and node["state"]
    }
    missing = {cls.__name__ for cls in classes} - stored
    assert not missing, "add them to tests/persistence/store_models.py, and run that"


def test_adagrads_sums_of_a_released_network_become_their_mean_for_each_feature():
    old = {"variables": [], "optimizer_state": {"BagAdam": [3, 0.001, [[1.0, 3.0], [0.0, 1.0]]]}}
    n_steps, rate, sums = _network(old)["optimizer_state"]["row_adagrad_adam"]
    assert (n_steps, rate, sums.tolist()) == (3, 0.001, [2.0, 0.5])
