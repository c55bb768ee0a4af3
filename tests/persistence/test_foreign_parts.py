"""Models that hold, or lie inside, estimators of other packages."""

import ast
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse, stats
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import skmlx
from skmlx import BinaryRelevance, LinearClassifier
from skmlx.metrics import f1_score, get_scorer
from skmlx.model_selection import MultilabelStratifiedKFold
from skmlx.persistence import ModelFileError
from skmlx.preprocessing import FeatureEncoder
from skmlx.sampling import MLSMOTE, RandomOverSampler
from tests.estimators import learnable
from tests.persistence.archives import assert_survives, members, rewrite

X, Y = learnable(None, n_labels=3, n_rows=40)
TEXTS = [" ".join(f"word{7 * at + step}" for step in range(9)) for at in range(len(Y))]
FRAME = pd.DataFrame({"text": TEXTS, "plan": ["a", "b"] * 20, "size": X[:, 0]})
with config_context(enable_metadata_routing=True):
    WEIGHTED = LogisticRegression().set_fit_request(sample_weight=True)


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return 2 * X


class Glossary:
    def __init__(self, words):
        self.words = words

    def __setstate__(self, state):
        self.words = sorted(state["words"])


def assert_survives_with_what_save_asks_for(model, X, path):
    with pytest.warns(UserWarning, match="load will need trusted=") as caught:
        skmlx.save(model, path)
        names = ast.literal_eval(str(caught[-1].message).partition("trusted=")[2].rstrip("."))
        assert_survives(model, X, path, trusted=names)
    with pytest.raises(ModelFileError, match="not trusted") as refusal:
        skmlx.load(path)
    assert f"trusted={names}" in str(refusal.value)
    return names


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "error:.*trusted=")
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
        ensemble.VotingClassifier([("ours", LinearClassifier()), ("other", GaussianNB())]),
        make_pipeline(SelectKBest(k=4), TruncatedSVD(), LogisticRegression()),
    ],
    ids=lambda base: type(base).__name__,
)
def test_scikit_learns_base_models_need_no_trust(base, path):
    assert_survives(BinaryRelevance(base).fit(X, Y), X, path)


def test_boosting_on_categories_needs_no_trust(path):
    frame = FRAME[["plan", "size"]].astype({"plan": "category"})
    base = ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2)
    assert_survives(BinaryRelevance(base).fit(frame, Y), frame, path)


@pytest.mark.parametrize(
    ("scoring", "cv"),
    [
        (None, 2),
        ("f1_micro", KFold(2)),
        (get_scorer("f1_micro"), MultilabelStratifiedKFold(2)),
        (make_scorer(partial(f1_score, average="macro")), 2),
    ],
)
def test_a_search_survives_and_names_our_parts_publicly(scoring, cv, path):
    grid = {"estimator": [LinearClassifier(C=0.1), LinearClassifier(C=1.0)]}
    search = GridSearchCV(BinaryRelevance(), grid, scoring=scoring, cv=cv).fit(X, Y)
    loaded = assert_survives(search, X, path)
    assert loaded.score(X, Y) == search.score(X, Y)
    assert [model.C for model in loaded.cv_results_["param_estimator"]] == [0.1, 1.0]
    assert b"skmlx." not in members(path)["schema.json"]
    assert_survives(FrozenEstimator(search), X, path)


def test_save_says_what_a_randomized_search_will_need(path):
    grid = {"C": stats.loguniform(0.1, 10)}
    search = RandomizedSearchCV(LinearClassifier(), grid, n_iter=2, cv=2).fit(X, Y)
    names = assert_survives_with_what_save_asks_for(search, X, path)
    assert all(name.startswith("scipy.stats.") for name in names)


@pytest.mark.parametrize("numbers", ["number", np.number, float])
def test_a_column_transformer_survives_and_names_our_parts_publicly(numbers, path):
    by_column = make_column_transformer(
        (TfidfVectorizer(max_features=100, stop_words="english"), "text"),
        (OneHotEncoder(), FRAME.columns[1:2]),
        (FeatureEncoder(), ["text", "plan"]),
        (StandardScaler(), make_column_selector(dtype_include=numbers)),
    )
    assert_survives(make_pipeline(by_column, BinaryRelevance()).fit(FRAME, Y), FRAME, path)
    assert b"skmlx." not in members(path)["schema.json"]


def test_many_names_take_one_record(path):
    names = [f"tag {at} é" for at in range(300)]
    labels = pd.DataFrame(np.tile(Y, 100), columns=names)
    model = make_pipeline(TfidfVectorizer(max_features=250), BinaryRelevance()).fit(TEXTS, labels)
    loaded = assert_survives(model, TEXTS, path)
    assert loaded[-1].label_names_.tolist() == names
    assert loaded[0].vocabulary_ == model[0].vocabulary_
    assert members(path)["schema.json"].count(b"__loader__") < 150
    assert members(path)["model.json"].count(b'"node"') < 50


@pytest.mark.filterwarnings("ignore:.*trusted=")
def test_an_object_that_sets_its_own_state_gets_its_long_collections(path):
    skmlx.save(FunctionTransformer(kw_args={"glossary": Glossary(TEXTS * 2)}), path)
    assert skmlx.load(path, trusted=Glossary).kw_args["glossary"].words == sorted(TEXTS * 2)


def test_rows_that_all_base_models_share_are_stored_once(path):
    base = KNeighborsClassifier(algorithm="brute")
    loaded = assert_survives(BinaryRelevance(base).fit(X, Y), X, path)
    assert sum(X.tobytes() in content for content in members(path).values()) == 1
    assert len(loaded.estimators_) == 3


@pytest.mark.parametrize("wrapper", [BinaryRelevance, skmlx.ClassifierChain, skmlx.LabelPowerset])
@pytest.mark.parametrize(
    ("package", "name", "params"),
    [
        ("lightgbm", "LGBMClassifier", {"min_child_samples": 2, "n_jobs": 1, "verbose": -1}),
        ("xgboost", "XGBClassifier", {"n_jobs": 1}),
        (
            "catboost",
            "CatBoostClassifier",
            {"thread_count": 1, "verbose": 0, "allow_writing_files": False},
        ),
    ],
)
def test_a_booster_survives_with_the_trust_that_save_asks_for(package, name, params, wrapper, path):
    base = getattr(pytest.importorskip(package), name)(n_estimators=2, **params)
    names = assert_survives_with_what_save_asks_for(wrapper(base).fit(X, Y), X, path)
    assert all(name.startswith(package) for name in names)


@pytest.mark.parametrize("sampler", [MLSMOTE, RandomOverSampler])
def test_a_pipeline_of_a_sampler_survives_with_the_trust_that_save_asks_for(
    sampler, imblearn, path
):
    model = imblearn.pipeline.make_pipeline(sampler(random_state=0), BinaryRelevance()).fit(X, Y)
    names = assert_survives_with_what_save_asks_for(model, X, path)
    assert names == ["imblearn.pipeline.Pipeline"]


@pytest.mark.filterwarnings("error")
def test_a_warning_that_the_user_made_fatal_is_not_taken_for_damage(path):
    skmlx.save(GaussianNB(), path)
    version = sklearn.__version__.encode()
    rewrite(path, "schema.json", lambda content: content.replace(version, b"1.0.0"))
    with pytest.raises(InconsistentVersionWarning):
        skmlx.load(path)


def test_trees_from_across_scikit_learn_1_10_name_the_version_to_install(path):
    def from_other_version(content):
        header = json.loads(content)
        header["versions"]["scikit-learn"] = other
        return json.dumps(header)

    base = ensemble.RandomForestClassifier(2)
    other = "1.9.1" if "categorical_features" in base.get_params() else "1.10.0"
    skmlx.save(BinaryRelevance(base).fit(X, Y), path)
    rewrite(path, "skmlx.json", from_other_version)
    with pytest.raises(ModelFileError, match=f"decision trees .* Install scikit-learn=={other},"):
        skmlx.load(path)


@pytest.mark.filterwarnings("ignore:.*trusted=")
def test_a_users_own_class_must_be_trusted(path):
    model = make_pipeline(Doubler(), BinaryRelevance()).fit(X, Y)
    for trusted in [Doubler], [f"{__name__}.Doubler"]:
        assert_survives(model, X, path, trusted=trusted)
    with pytest.raises(ModelFileError, match=rf"not trusted: {__name__}\.Doubler"):
        skmlx.load(path)


@pytest.mark.parametrize("function", [np.load, skmlx.load, sparse.load_npz, eval, np.memmap])
def test_a_trusted_package_does_not_make_its_functions_trusted(function, path):
    with pytest.warns(UserWarning, match=function.__name__):
        skmlx.save(FunctionTransformer(function), path)
    with pytest.raises(ModelFileError, match=rf"not trusted: \S+\.{function.__name__}"):
        skmlx.load(path)
    for trusted in [function], function:
        assert skmlx.load(path, trusted=trusted).func is function


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (lambda X: X, r"model\.steps\[0\]\[1\]\.func.*<lambda>"),
        (FRAME, r"model\.steps\[0\]\[1\]\.func, a DataFrame"),
        (FeatureEncoder().fit(X).transform, "bound method"),
    ],
)
def test_what_could_not_be_loaded_is_not_saved_and_the_old_file_stays(value, message, path):
    path.write_text("old")
    with pytest.raises(TypeError, match=message):
        skmlx.save(make_pipeline(FunctionTransformer(value), BinaryRelevance()), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_model_that_holds_itself_is_refused(path):
    model = BinaryRelevance()
    model.estimator = FunctionTransformer(kw_args={"owner": model})
    with pytest.raises(TypeError, match="refers back"):
        skmlx.save(model, path)
