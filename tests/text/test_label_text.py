import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import skmlx
from skmlx import AutoClassifier, ConstrainedClassifier, LabelTextClassifier, LinearClassifier
from skmlx._data.features import parts_of
from skmlx.metrics import get_scorer
from skmlx.preprocessing import FeatureEncoder
from skmlx.text._logistic import fit_logistic
from tests.text.tickets import FILLER, TOPICS, Topics, long_tail, tickets

KNOWN = tuple(TOPICS)[:-1]
BOTH = pytest.mark.parametrize("kind", [LabelTextClassifier, AutoClassifier])


def f1(model, texts, Y):
    return f1_score(Y, model.predict(texts), average="micro")


def test_the_bounded_fit_finds_scipys_optimum():
    rng = np.random.default_rng(0)
    features, weight = rng.normal(size=(4, 300)).astype("f4"), rng.uniform(0.5, 2, 300)
    is_on = np.array([1, -1, 0.5, -2]) @ features > rng.logistic(size=300)
    prior, least = np.array([1.0, 1, 0, 0]), np.array([0.1, 0.1, -np.inf, -np.inf])

    def objective(w):
        losses = np.logaddexp(0, np.where(is_on, -1, 1) * (w @ features))
        return weight @ losses + ((w - prior) ** 2).sum() / 2

    expected = minimize(objective, prior, bounds=[(low, None) for low in least]).x
    assert_allclose(fit_logistic(features, is_on, weight, prior, least), expected, atol=0.02)


@BOTH
def test_names_find_labels_that_no_training_row_has(kind):
    (texts, Y), test = long_tail(150, 0), long_tail(300, 1)
    assert f1(kind(random_state=0).fit(texts, Y), *test) > 0.9
    assert f1(kind(random_state=0).fit(texts, Y.to_numpy()), *test) < 0.65


def test_the_score_gives_no_credit_for_labels_known_only_from_the_scored_rows():
    (texts, Y), (new_texts, new_Y) = long_tail(300, 0), long_tail(2000, 1)
    model = AutoClassifier(random_state=0).fit(texts, Y.loc[:, Y.any()])
    assert model.best_score_ < get_scorer("f1_micro")(model, new_texts, new_Y) + 0.03


def test_new_labels_do_not_raise_the_score():
    (texts, Y), (new_texts, new_Y) = long_tail(200, 0), long_tail(2000, 1)
    described = {f"unrelated {at}": "gardening" for at in range(200)}
    model = AutoClassifier(effort="fast", descriptions=described, random_state=0)
    model.fit(texts, Y.loc[:, Y.any()])
    assert model.best_score_ < get_scorer("f1_micro")(model, new_texts, new_Y) + 0.03


def test_a_new_label_is_not_taken_for_a_rare_one():
    """Common labels are on wherever they are named, and rare ones hardly ever."""
    texts, Y = tickets(900, names_share=1)
    rng = np.random.default_rng(0)
    for name in FILLER:
        Y[name] = (rng.random(len(Y)) < 0.004).astype(int)
    model = LabelTextClassifier(descriptions={"privacy": "privacy"})
    predicted = model.fit(texts[:600], Y[:600].drop(columns="privacy")).predict(texts[600:])
    assert f1_score(Y["privacy"][600:], predicted[:, -1]) > 0.9


@pytest.mark.parametrize(
    ("known", "new"), [("windows-10", "windows-11"), ("GO:0005575", "GO:0005576"), ("cats", "cars")]
)
def test_another_number_or_a_short_word_is_no_typo(known, new):
    texts, Y = tickets(40)
    model = LabelTextClassifier(descriptions={new: "something else"})
    assert model.fit(texts, Y.rename(columns={"billing": known})).label_names_[-1] == new


def test_a_blank_description_adds_no_label():
    texts, Y = tickets(40)
    model = LabelTextClassifier(descriptions={"other": "", "more": None}).fit(texts, Y)
    assert model.label_names_.tolist() == list(Y)


@pytest.mark.parametrize("form", [list, lambda rows: np.array(rows, dtype=object)])
def test_a_missing_first_text_does_not_make_the_rows_numbers(form):
    texts, Y = tickets(100, names_share=1)
    rows = form([[np.nan, 0.5], *([text, 0.5] for text in texts[1:])])
    assert f1(LabelTextClassifier().fit(rows, Y), rows, Y) > 0.9


def sectors(n_rows, seed):
    """Three labels of equal frequency, set by the angle of two numbers, beside an idle text."""
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 2)), columns=["a", "b"])
    angle = np.arctan2(X["a"], X["b"])
    Y = np.column_stack([np.sin(2 * angle) > 0, np.cos(2 * angle) > 0, np.sin(3 * angle) > 0])
    return X.assign(text=long_tail(n_rows, seed)[0]), Y


def test_numbers_beside_the_text_may_interact():
    model, test = AutoClassifier(random_state=0).fit(*sectors(200, 0)), sectors(600, 1)
    assert f1(model, *test) > 0.85
    assert abs(model.best_score_ - f1(model, *test)) < 0.04


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_labels_of_like_frequency_stay_calibrated(kind, seed):
    def noisy(n_rows, seed):
        texts, Y = tickets(n_rows, seed, topics=KNOWN[:3])
        return texts, Y ^ (np.random.default_rng(seed + 100).random(Y.shape) < 0.25)

    (texts, Y), (new_texts, _) = noisy(300, seed), noisy(1000, 9)
    proba = kind(random_state=0).fit(texts, Y).predict_proba(new_texts)
    assert abs(proba.mean() - Y.to_numpy().mean()) < 0.03


@BOTH
@pytest.mark.parametrize("spelling", ["{}", "GO:000{}575", "label_{}"])
def test_meaningless_names_cost_nothing(kind, spelling):
    (texts, Y), test = tickets(80), tickets(500, 1)
    unnamed = kind(pretrained=Topics(), random_state=0).fit(texts, Y.to_numpy())
    named = Y.set_axis([spelling.format(at) for at in range(6)], axis=1)
    model = kind(pretrained=Topics(), random_state=0).fit(texts, named)
    assert f1(model, *test) > f1(unnamed, *test) - 0.01


def test_vectors_help_and_those_of_an_unknown_language_do_no_harm():
    (texts, Y), test = tickets(40), tickets(500, 1)
    plain, known, unknown = (
        f1(AutoClassifier(pretrained=encoder, random_state=0).fit(texts, Y), *test)
        for encoder in (None, Topics(), Topics(knows_language=False))
    )
    assert known > plain + 0.03
    assert unknown > plain - 0.01


@BOTH
@pytest.mark.parametrize("form", ["absent", "off", "unknown"])
@pytest.mark.parametrize("n_rows", [20, 200])
@pytest.mark.filterwarnings("ignore:With fewer than 30")
def test_a_described_label_needs_no_rows(kind, form, n_rows):
    (texts, Y), (new_texts, new_Y) = tickets(n_rows, topics=KNOWN), tickets(300, 1)
    if form != "absent":
        Y = Y.assign(gdpr=0 if form == "off" else np.nan)
    model = kind(pretrained=Topics(), descriptions={"gdpr": "consent cookies"}, random_state=0)
    model.fit(texts, Y)
    assert model.label_names_.tolist() == [*KNOWN, "gdpr"]
    assert roc_auc_score(new_Y["privacy"], model.predict_proba(new_texts)[:, -1]) > 0.95
    assert f1_score(new_Y["privacy"], model.predict(new_texts)[:, -1]) > 0.7


@pytest.mark.parametrize("scoring", ["f1_macro", "f1_samples", "subset_accuracy", "hamming_loss"])
def test_a_new_label_is_predicted_under_any_metric(scoring):
    (texts, Y), (new_texts, new_Y) = tickets(200, topics=KNOWN), tickets(300, 1)
    model = AutoClassifier(scoring, pretrained=Topics(), descriptions={"privacy": "consent"})
    predicted = model.set_params(random_state=0).fit(texts, Y).predict(new_texts)
    assert f1_score(new_Y["privacy"], predicted[:, -1]) > 0.6


@pytest.mark.parametrize(
    "name", ["Threshold", "TunedThreshold", "Calibrated", "SetDecoding", "Selective", "Constrained"]
)
def test_a_wrapper_keeps_the_new_label(name):
    (texts, Y), (new_texts, new_Y) = tickets(400, topics=KNOWN), tickets(300, 1)
    inner = LabelTextClassifier(pretrained=Topics(), descriptions={"privacy": "consent"})
    predicted = getattr(skmlx, f"{name}Classifier")(inner).fit(texts, Y).predict(new_texts)
    assert f1_score(new_Y["privacy"], predicted[:, 5]) > 0.5


def test_a_vote_keeps_the_new_label_and_a_stack_refuses_it():
    (texts, Y), (new_texts, new_Y) = tickets(400, topics=KNOWN), tickets(300, 1)
    member = LabelTextClassifier(pretrained=Topics(), descriptions={"privacy": "consent"})
    predicted = skmlx.VotingClassifier([("a", member)]).fit(texts, Y).predict(new_texts)
    assert f1_score(new_Y["privacy"], predicted[:, 5]) > 0.5
    with pytest.raises(ValueError, match="needs rows of each label"):
        skmlx.StackingClassifier([("a", member)]).fit(texts, Y)


@BOTH
def test_an_undescribed_label_that_is_never_on_stays_off(kind):
    (texts, Y), (new_texts, _) = tickets(200, topics=KNOWN), tickets(100, 1)
    model = kind(pretrained=Topics()).fit(texts, Y.assign(privacy=0, always=1))
    assert_array_equal(model.predict(new_texts)[:, -2:], [[0, 1]] * 100)


@pytest.mark.parametrize(
    ("descriptions", "target", "message"),
    [
        ({"biling": "money"}, lambda Y: Y, "correct the name"),
        ({"Bill-ings": "money"}, lambda Y: Y, "correct the name"),
        ({"delievry": "parcels"}, lambda Y: Y, "correct the name"),
        ({"billing": "money"}, lambda Y: Y.to_numpy(), "have no names"),
        (["money"], lambda Y: Y, "1 texts, but Y has 6"),
        ({"other": "rest"}, lambda Y: Y.idxmax(axis=1), "none of the classes"),
        ({"billing": 3}, lambda Y: Y, "must be a string"),
    ],
)
def test_doubtful_descriptions_are_refused(descriptions, target, message):
    texts, Y = tickets(40)
    with pytest.raises((ValueError, TypeError), match=message):
        LabelTextClassifier(descriptions=descriptions).fit(texts, target(Y))


@BOTH
def test_descriptions_without_text_are_refused(kind):
    with pytest.raises(ValueError, match="no column was read as text"):
        kind(descriptions={"billing": "money"}).fit(np.eye(40), tickets(40)[1])


def test_a_frozen_model_is_refused():
    texts, Y = tickets(40)
    frozen = FrozenEstimator(LabelTextClassifier().fit(texts, Y))
    with pytest.raises(ValueError, match="unfrozen"):
        LabelTextClassifier(frozen).fit(texts, Y)


def test_a_pipeline_gets_the_raw_texts_and_a_search_works():
    (texts, Y), test = tickets(150, names_share=0.5), tickets(200, 1, names_share=0.5)
    model = LabelTextClassifier(make_pipeline(TfidfVectorizer(), LinearClassifier()))
    grid = {"estimator__linearclassifier__C": [1, 30]}
    search = GridSearchCV(model, grid, scoring=get_scorer("f1_micro"), cv=2).fit(texts, Y)
    assert f1(search, *test) > 0.9


@BOTH
def test_names_are_found_in_any_text_column_of_a_table(kind):
    def table(texts, seed):
        rng = np.random.default_rng(seed)
        other, is_first = tickets(len(texts), seed)[0], rng.random(len(texts)) < 0.5
        columns = {"title": np.where(is_first, texts, other), "age": rng.normal(size=len(texts))}
        return pd.DataFrame(columns | {"body": np.where(is_first, other, texts)})

    (texts, Y), (new_texts, new_Y) = long_tail(150, 0), long_tail(300, 1)
    model = kind(pretrained=Topics(), random_state=0).fit(table(texts, 0), Y)
    assert f1(model, table(new_texts, 1), new_Y) > 0.85


@BOTH
@pytest.mark.parametrize("n_classes", [2, 6])
def test_classes_are_learnt(kind, n_classes):
    texts, Y = tickets(900, topics=tuple(TOPICS)[:n_classes])
    single = Y.sum(axis=1) == 1
    texts, y = np.array(texts)[single], Y[single].idxmax(axis=1)
    model = kind(pretrained=Topics(), random_state=0).fit(texts[:100], y[:100])
    assert model.score(texts[100:], y[100:]) > 0.95
    assert_allclose(model.predict_proba(texts).sum(axis=1), 1)


def test_the_rules_of_the_base_model_are_kept():
    texts, Y = tickets(100, names_share=0.5)
    Y["billing"] |= Y["warranty"]
    model = LabelTextClassifier(ConstrainedClassifier(parents={"warranty": "billing"}))
    proba = model.fit(texts, Y).predict_proba([*texts, "warranty"])
    assert (proba[:, 4] <= proba[:, 0]).all()


def test_the_encoder_keeps_vectors_dense_beside_its_terms():
    texts, _ = tickets(30)
    encoder = FeatureEncoder(pretrained=Topics())
    terms, vectors = parts_of(encoder.fit_transform(texts))
    assert_allclose(terms.toarray(), FeatureEncoder().fit_transform(texts).toarray())
    expected = Topics().encode(texts)
    assert_allclose(vectors, expected / np.linalg.norm(expected, axis=1)[:, None], atol=1e-6)
    assert len(encoder.get_feature_names_out()) == terms.shape[1] + 32
    with pytest.warns(UserWarning, match="No column was read as text"):
        encoder.fit(np.eye(5))


def test_a_saved_model_with_a_real_encoder_predicts_a_new_label(pretrained_model, tmp_path):
    texts, Y = tickets(200, topics=KNOWN)
    described = {"privacy": "personal data, cookies and consent"}
    model = AutoClassifier(pretrained=pretrained_model, descriptions=described, random_state=0)
    skmlx.save(model.fit(texts, Y), tmp_path / "model.skmlx")
    loaded, new = skmlx.load(tmp_path / "model.skmlx"), ["stop storing my private information"]
    assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
    assert list(skmlx.predict_labels(loaded, new, k=1)[0]) == ["privacy"]


@BOTH
def test_both_of_two_classes_are_read_whichever_comes_first(kind):
    texts, Y = tickets(150, topics=("billing", "delivery"))
    single = Y.sum(axis=1) == 1
    texts, is_billing = np.array(texts)[single], Y["billing"][single] == 1
    folds = list(KFold(4).split(texts))
    description = " ".join([*TOPICS["billing"], "overdraft"])

    def billing_proba(billing, other):
        model = kind(descriptions={billing: description}, cv=folds, random_state=0)
        model.fit(texts, np.where(is_billing, billing, other))
        proba = model.predict_proba(["help with my overdraft", "help with my", *texts])
        return proba[:, model.classes_.tolist().index(billing)]

    as_first, as_second = billing_proba(0, 1), billing_proba(1, 0)
    assert_allclose(as_first, as_second, atol=0.002)
    assert as_first[0] > as_first[1] + 0.01
