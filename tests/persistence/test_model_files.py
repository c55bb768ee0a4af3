"""Models made of skmlx's own parts."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer

import skmlx
from skmlx import BinaryRelevance, LinearClassifier
from skmlx.metrics import get_scorer
from skmlx.model_selection import MultilabelStratifiedKFold
from skmlx.persistence import ModelFileError, read_metadata
from skmlx.preprocessing import FeatureEncoder, chi2
from tests.estimators import estimator_classes, learnable, takes_text
from tests.persistence.archives import assert_survives, members, rewrite_model_node
from tests.persistence.samples import sample, smooth_network
from tests.persistence.store_models import small

X, Y = learnable(None, n_labels=3, n_rows=40)


def assert_holds_only_public_names(path):
    stored = members(path)
    assert "schema.json" not in stored, "a part was left to skops"
    for node in json.loads(stored["model.json"])["nodes"]:
        if name := node.get("type") or node.get("code"):
            home, _, member = name.rpartition(".")
            assert "._" not in name
            assert home.startswith("sklearn") or member in sys.modules[home].__all__
        attributes = [*node.get("params", []), *node.get("state", []), *node.get("part", [])]
        assert not [name for name in attributes if name.startswith("_")]
    classes = {
        name
        for module in list(sys.modules)
        if module.startswith("skmlx.")
        for name, value in vars(sys.modules[module]).items()
        if isinstance(value, type) and value.__module__ == module
    }
    words = set(re.findall(r"\w+", stored["model.json"].decode()))
    public = {*skmlx.__all__, *skmlx.preprocessing.__all__, *skmlx.model_selection.__all__}
    assert not words & (classes - public)


@pytest.mark.parametrize("target", ["tags", "classes"])
@pytest.mark.parametrize("cls", estimator_classes())
def test_every_estimator_declares_its_state_and_survives_under_public_names(cls, target, path):
    model = small(cls)
    X, Y = learnable(model, n_labels=3, n_rows=40)
    if target == "tags":
        y = [["always", *np.array(["a", "b", "c"])[row == 1].tolist()] for row in Y]
        X = X if takes_text(model) else sparse.csr_matrix(X)
    else:
        y = np.array(["x", "y", "z"])[Y[:, 0] + Y[:, 1]]
        X = X if takes_text(model) else pd.DataFrame(X).add_prefix("x")
    loaded = assert_survives(model.fit(X, y), X, path)
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.label_names_.tolist() == model.label_names_.tolist()
    assert repr(clone(loaded)) == repr(model)
    assert_holds_only_public_names(path)


@pytest.mark.parametrize("cls", estimator_classes())
def test_every_estimator_survives_unfitted(cls, path):
    skmlx.save(small(cls), path)
    assert vars(skmlx.load(path)) == vars(small(cls))


@pytest.mark.parametrize("features", ["texts", "table", "mixed", "sparse frame", "wide"])
def test_the_feature_encoder_survives_under_public_names(features, path):
    X, tags, rows = sample(features, "tags")
    model = make_pipeline(FeatureEncoder(), LinearClassifier()).fit(X, tags)
    names = assert_survives(model, rows, path)[0].get_feature_names_out()
    assert names.tolist() == model[0].get_feature_names_out().tolist()
    assert_holds_only_public_names(path)


def test_the_parts_that_skmlx_takes_from_scikit_learn_survive_under_public_names(path):
    steps = Binarizer(threshold=0.5), SelectKBest(chi2, k=4), Nystroem(n_components=5)
    model = make_pipeline(*steps, skmlx.LabelEmbeddingClassifier()).set_output(transform="pandas")
    loaded = assert_survives(FrozenEstimator(model.fit(X, Y)), X, path)
    pd.testing.assert_frame_equal(loaded.estimator[:-1].transform(X), model[:-1].transform(X))
    assert_holds_only_public_names(path)


def test_a_pipeline_leaves_out_its_defaults_since_other_versions_may_refuse_them(path):
    skmlx.save(make_pipeline(LinearClassifier()), path)
    document = json.loads(members(path)["model.json"])
    assert document["nodes"][document["model"]["node"]]["params"].keys() == {"steps"}


def test_an_attribute_that_is_not_declared_is_refused_by_name(path):
    model = BinaryRelevance().fit(X, Y)
    model.rows_ = X
    with pytest.raises(TypeError, match=r"model\.rows_: BinaryRelevance does not declare it"):
        skmlx.save(model, path)


def test_a_parameter_that_a_file_lacks_takes_its_default(path):
    skmlx.save(LinearClassifier(C=2.0, max_iter=77).fit(X, Y), path)
    rewrite_model_node(path, lambda node: node["params"].pop("max_iter"))
    assert skmlx.load(path).get_params() == LinearClassifier(C=2.0).get_params()


@pytest.mark.parametrize(
    "model",
    [
        skmlx.CalibratedClassifier(method="isotonic", cv=MultilabelStratifiedKFold(2)),
        skmlx.ClassifierChain(order="random", random_state=np.random.RandomState(0)),
        skmlx.ClassifierChain(order=range(3)),
        LinearClassifier(C=np.float32(2), random_state=np.random.default_rng(0)),
        skmlx.LinearClassifierCV(cv=[(np.arange(30), np.arange(30, 40))]),
        skmlx.ThresholdClassifier(threshold=pd.Series({"c": 0.9, "a": 0.1, "b": 0.5})),
        skmlx.TunedThresholdClassifier(scoring=get_scorer("f1_macro")),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("error")
def test_every_kind_of_parameter_survives_without_a_warning(model, path):
    labels = pd.DataFrame(Y, columns=["a", "b", "c"])
    loaded = assert_survives(model.fit(X, labels), X, path)
    np.testing.assert_array_equal(clone(loaded).fit(X, labels).predict(X), model.predict(X))


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(
    scalars | st.sets(scalars),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(scalars, inner),
    max_leaves=8,
)


@given(values)
def test_any_nesting_of_containers_comes_back_equal(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "nested.skmlx"
    skmlx.save(LinearClassifier(class_weight=value), path)
    assert skmlx.load(path).class_weight == value


def test_arrays_keep_their_dtype_and_memory_order_and_a_memory_map_its_values(tmp_path, path):
    np.save(tmp_path / "weights.npy", np.asfortranarray(X, np.float32))
    skmlx.save(LinearClassifier(class_weight=np.load(tmp_path / "weights.npy", "r")), path)
    weights = skmlx.load(path).class_weight
    np.testing.assert_array_equal(weights, X.astype(np.float32), strict=True)
    assert weights.flags.f_contiguous and weights.flags.writeable


def test_metadata_requests_survive(path):
    with config_context(enable_metadata_routing=True):
        base = LinearClassifier().set_fit_request(sample_weight="importance")
        scorer = get_scorer("f1_micro").set_score_request(sample_weight=False)
    skmlx.save(skmlx.TunedThresholdClassifier(base, scoring=scorer), path)
    loaded = skmlx.load(path)
    assert loaded.estimator.get_metadata_routing().fit.requests["sample_weight"] == "importance"
    assert loaded.scoring.get_metadata_routing().score.requests == {"sample_weight": False}
    assert_holds_only_public_names(path)


def test_a_shared_model_is_stored_once(path):
    neighbors = skmlx.BRkNN().fit(X, Y)
    voters = [(f"copy{at}", FrozenEstimator(neighbors)) for at in range(3)]
    loaded = assert_survives(skmlx.VotingClassifier(voters).fit(X, Y), X, path)
    assert len({id(frozen.estimator) for _, frozen in loaded.estimators}) == 1
    assert members(path)["model.json"].count(b"skmlx.BRkNN") == 1


class Damped(LinearClassifier):
    def fit(self, X, y):
        super().fit(X, y)
        self.factor_ = 0.5
        return self

    def decision_function(self, X):
        return self.factor_ * super().decision_function(X)


def test_a_users_subclass_keeps_its_own_attributes_and_needs_trust(path):
    with pytest.warns(UserWarning, match=rf"trusted=\['{__name__}.Damped'\]"):
        assert_survives(Damped().fit(X, Y), X, path, trusted=[Damped])
    with pytest.raises(ModelFileError, match=rf"not trusted: {__name__}\.Damped"):
        skmlx.load(path)


def test_a_custom_network_needs_trust_but_keras_objects_and_callbacks_do_not(path):
    keras = pytest.importorskip("keras")
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: None)
    options = {"optimizer": keras.optimizers.SGD(), "callbacks": [callback], "epochs": 1}
    model = skmlx.NeuralClassifier(network=smooth_network, **options).fit(X, Y)
    needed = r"trusted=\['tests.persistence.samples.smooth_network'\]"
    with pytest.warns(UserWarning, match=needed):
        assert_survives(model, X, path, trusted=[smooth_network])
    with pytest.raises(ModelFileError, match=needed):
        skmlx.load(path)


def test_a_new_process_loads_the_model_without_skops_and_the_file_names_its_versions(path):
    model = BinaryRelevance().fit(X, Y)
    skmlx.save(model, path, metadata={"owner": "search team"})
    code = (
        f"import skmlx, sys; model = skmlx.load({str(path)!r}); assert 'skops' not in sys.modules;"
        f"print(model.predict({X[:5].tolist()}).tolist())"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert json.loads(printed) == model.predict(X[:5]).tolist()
    header = json.loads(members(path)["skmlx.json"])
    assert (header["format"], header["versions"]["numpy"]) == (2, np.__version__)
    assert read_metadata(path) == {"owner": "search team"}
