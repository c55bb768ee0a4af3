import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import sparse
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skmlx
from skmlx import BinaryRelevance
from skmlx._estimator import label_scores
from skmlx.metrics import get_scorer
from skmlx.model_selection import MultilabelStratifiedKFold
from skmlx.persistence import ModelFileError, read_metadata
from skmlx.preprocessing import FeatureEncoder
from tests.estimators import estimator_classes, learnable, takes_text
from tests.persistence.store_models import small

X, Y = learnable(None, n_labels=3, n_rows=40)
TEXTS = [" ".join(f"word{7 * at + step}" for step in range(9)) for at in range(len(Y))]
with config_context(enable_metadata_routing=True):
    WEIGHTED = LogisticRegression().set_fit_request(sample_weight=True)


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return 2 * X


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skmlx"


def assert_survives(model, X, path, **options):
    before = pickle.dumps(model)
    skmlx.save(model, path)
    assert len(pickle.dumps(model)) == len(before)
    loaded = skmlx.load(path, **options)
    np.testing.assert_allclose(
        label_scores(loaded, X), label_scores(model, X), rtol=1e-6, atol=1e-9
    )
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    return loaded


def rewrite(path, ending, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(content) if name.endswith(ending) else content)


@pytest.mark.parametrize("target", ["tags", "classes"])
@pytest.mark.parametrize("cls", estimator_classes())
def test_every_estimator_survives(cls, target, path):
    model = small(cls)
    X, Y = learnable(model, n_labels=3, n_rows=40)
    if target == "tags":
        y = [["always", *np.array(["a", "b", "c"])[row == 1].tolist()] for row in Y]
        X = X if takes_text(model) else sparse.csr_matrix(X)
    else:
        y = np.array(["x", "y", "z"])[Y[:, 0] + Y[:, 1]]
    loaded = assert_survives(model.fit(X, y), X, path)
    assert loaded.label_names_.tolist() == model.label_names_.tolist()
    assert repr(clone(loaded)) == repr(model)


def smooth_network(inputs):
    import keras

    return keras.layers.Dense(3, activation="tanh")(inputs)


def test_a_custom_network_needs_trust_but_keras_objects_and_callbacks_do_not(path):
    keras = pytest.importorskip("keras")
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: None)
    options = {"optimizer": keras.optimizers.SGD(), "callbacks": [callback], "epochs": 1}
    model = skmlx.NeuralClassifier(network=smooth_network, **options).fit(X, Y)
    assert_survives(model, X, path, trusted=[smooth_network])
    with pytest.raises(ModelFileError, match=rf"trusted=\['{__name__}.smooth_network'\]"):
        skmlx.load(path)


@pytest.mark.parametrize(
    "model",
    [
        skmlx.CalibratedClassifier(method="isotonic", cv=MultilabelStratifiedKFold(2)),
        skmlx.ClassifierChain(order="random", random_state=np.random.RandomState(0)),
        skmlx.LinearClassifier(random_state=np.random.default_rng(0)),
        skmlx.TunedThresholdClassifier(ensemble.RandomForestClassifier(2), cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_settings_survive(model, path):
    assert_survives(model.fit(X, Y), X, path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "base",
    [
        CalibratedClassifierCV(LinearSVC(), cv=2),
        GaussianNB(),
        WEIGHTED,
        KNeighborsClassifier(leaf_size=4),
        MLPClassifier((3,), max_iter=5),
        SGDClassifier(class_weight={0: 1, 1: 2}),
        SVC(),
        ensemble.ExtraTreesClassifier(2),
        ensemble.GradientBoostingClassifier(n_estimators=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2),
        make_pipeline(
            SelectKBest(k=4), Nystroem(n_components=5), TruncatedSVD(), LogisticRegression()
        ),
    ],
    ids=lambda base: type(base).__name__,
)
def test_scikit_learns_base_models_need_no_trust(base, path):
    assert_survives(BinaryRelevance(base).fit(X, Y), X, path)


@pytest.mark.parametrize(
    ("scoring", "cv"),
    [(None, 2), ("f1_micro", KFold(2)), (get_scorer("f1_micro"), MultilabelStratifiedKFold(2))],
)
def test_searches_and_frozen_estimators_survive(scoring, cv, path):
    grid = {"estimator__C": [0.1, 1.0]}
    search = GridSearchCV(BinaryRelevance(), grid, scoring=scoring, cv=cv).fit(X, Y)
    assert assert_survives(search, X, path).score(X, Y) == search.score(X, Y)
    assert_survives(FrozenEstimator(search), X, path)


def test_pipelines_on_text_and_frames_survive(path):
    frame = pd.DataFrame({"text": TEXTS, "plan": ["a", "b"] * 20, "size": X[:, 0]})
    by_column = make_column_transformer(
        (TfidfVectorizer(max_features=100, stop_words="english"), "text"),
        (OneHotEncoder(), frame.columns[1:2]),
        (StandardScaler(), make_column_selector(dtype_include="number")),
    )
    for encoder in by_column, FeatureEncoder():
        assert_survives(make_pipeline(encoder, BinaryRelevance()).fit(frame, Y), frame, path)


def test_many_names_take_one_record(path):
    names = [f"tag {at} é" for at in range(300)]
    labels = pd.DataFrame(np.tile(Y, 100), columns=names)
    model = make_pipeline(TfidfVectorizer(max_features=250), BinaryRelevance()).fit(TEXTS, labels)
    loaded = assert_survives(model, TEXTS, path)
    assert loaded[-1].label_names_.tolist() == names
    assert loaded[0].vocabulary_ == model[0].vocabulary_
    assert zipfile.ZipFile(path).read("schema.json").count(b"__loader__") < 250


def test_a_model_fitted_on_a_memory_map_survives(tmp_path, path):
    np.save(tmp_path / "X.npy", X)
    model = BinaryRelevance().fit(X, Y)
    model.rows_ = np.load(tmp_path / "X.npy", mmap_mode="r")
    skmlx.save(model, path)
    np.testing.assert_array_equal(skmlx.load(path).rows_, X)


def test_a_new_process_loads_the_model_and_the_file_names_its_versions(path):
    model = BinaryRelevance().fit(X, Y)
    skmlx.save(model, path, metadata={"owner": "search team"})
    code = f"import skmlx; print(skmlx.load({str(path)!r}).predict({X[:5].tolist()}).tolist())"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert json.loads(printed) == model.predict(X[:5]).tolist()
    header = json.loads(zipfile.ZipFile(path).read("skmlx.json"))
    assert (header["format"], header["versions"]["numpy"]) == (1, np.__version__)
    assert read_metadata(path) == {"owner": "search team"}


def test_a_booster_survives_once_it_is_trusted(path):
    lightgbm = pytest.importorskip("lightgbm")
    base = lightgbm.LGBMClassifier(n_estimators=2, min_child_samples=2, n_jobs=1, verbose=-1)
    assert_survives(
        BinaryRelevance(base).fit(X, Y), X, path, trusted=[type(base), lightgbm.Booster]
    )


def test_a_users_own_class_must_be_trusted(path):
    model = make_pipeline(Doubler(), BinaryRelevance()).fit(X, Y)
    for trusted in [Doubler], [f"{__name__}.Doubler"]:
        assert_survives(model, X, path, trusted=trusted)
    with pytest.raises(ModelFileError, match=rf"not trusted: {__name__}\.Doubler"):
        skmlx.load(path)


@pytest.mark.parametrize("function", [np.load, skmlx.load, sparse.load_npz, eval, np.memmap])
def test_a_trusted_package_does_not_make_its_functions_trusted(function, path):
    skmlx.save(FunctionTransformer(function), path)
    with pytest.raises(ModelFileError, match=rf"not trusted: \S+\.{function.__name__}"):
        skmlx.load(path)


@pytest.mark.parametrize(
    ("value", "message"), [(lambda X: X, "<lambda>"), (pd.Series([1]), "a Series")]
)
def test_what_could_not_be_loaded_is_not_saved_and_the_old_file_stays(value, message, path):
    path.write_text("old")
    with pytest.raises(TypeError, match=rf"model\.steps\[0\]\[1\]\.func.*{message}"):
        skmlx.save(make_pipeline(FunctionTransformer(value), BinaryRelevance()), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: content[:60] + bytes(8) + content[68:], "damaged"),
        (lambda content: b"", "not a skmlx model"),
        (lambda content: pickle.dumps(GaussianNB()), "not a skmlx model"),
        (lambda content: skops.io.dumps(GaussianNB()), "not a skmlx model"),
    ],
)
def test_a_broken_or_foreign_file_is_named_as_such(change, message, path):
    skmlx.save(BinaryRelevance().fit(X, Y), path)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ModelFileError, match=f"model.skmlx is .*{message}"):
        skmlx.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    skmlx.save(BinaryRelevance(), path)
    rewrite(path, "skmlx.json", lambda content: b'{"format": 99}')
    with pytest.raises(ModelFileError, match=r"format 99.*Upgrade"):
        skmlx.load(path)


@pytest.mark.parametrize(
    ("base", "field", "value"),
    [
        (DecisionTreeClassifier(), "left_child", 10**6),
        (DecisionTreeClassifier(), "right_child", 0),
        (DecisionTreeClassifier(), "feature", X.shape[1]),
        (ensemble.GradientBoostingClassifier(n_estimators=2), "feature", -5),
        (ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2), "left", 10**6),
        (KNeighborsClassifier(leaf_size=4), "idx_end", 10**6),
    ],
)
def test_a_tree_that_points_outside_itself_is_refused(base, field, value, path):
    def damage(content):
        array, changed = np.load(io.BytesIO(content)), io.BytesIO()
        if field in (array.dtype.names or ()):
            array[field][0] = value
        np.save(changed, array)
        return changed.getvalue()

    skmlx.save(BinaryRelevance(base).fit(X, Y), path)
    rewrite(path, ".npy", damage)
    with pytest.raises(ModelFileError, match="out of bounds"):
        skmlx.load(path)


def test_a_chain_that_points_outside_itself_is_refused(path):
    model = skmlx.ClassifierChain().fit(X, Y)
    model.order_[0] = 10**6
    skmlx.save(model, path)
    with pytest.raises(ModelFileError, match="out of bounds"):
        skmlx.load(path)


def test_a_sparse_matrix_that_points_outside_itself_is_refused(path):
    model = LogisticRegression().fit(X, Y[:, 0]).sparsify()
    model.coef_.indices[0] = 10**6
    skmlx.save(make_pipeline(model), path)
    with pytest.raises(ModelFileError, match="indices do not fit"):
        skmlx.load(path)
