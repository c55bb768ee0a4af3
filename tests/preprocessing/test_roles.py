import hashlib
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from skmlx.datasets import load_file
from skmlx.preprocessing import FeatureEncoder, column_roles, row_groups

N = 300
TAGS = np.array(["billing", "late-delivery", "quality", "account"])
FILLER = ["please", "help", "my", "order", "today", "again", "still", "week", "the", "with"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    texts = [" ".join(rng.choice(FILLER, 6)) for _ in range(N)]
    Y = pd.DataFrame(rng.binomial(1, 0.35, (N, 4)), columns=TAGS)
    return pd.DataFrame({"text": texts, "size": rng.normal(size=N)}), Y


def role_of(name, cells, X, y=None, **options):
    return column_roles(X.assign(**{name: cells}), y, **options)[-1].role


def digests(numbers):
    return [hashlib.md5(bytes(number)).hexdigest() for number in numbers]


@pytest.mark.parametrize(
    ("name", "make", "role"),
    [
        ("postId", lambda rng: rng.choice(10**7, N, replace=False), "identifier"),
        ("order_no", lambda rng: rng.choice(10**7, N, replace=False), "identifier"),
        ("q", lambda rng: rng.permutation(N) + 1000.0, "identifier"),
        ("q", lambda rng: np.sort(rng.choice(10**7, N, replace=False)), "identifier"),
        ("q", lambda rng: rng.integers(-(2**62), 2**62, N), "identifier"),
        ("q", lambda rng: digests(range(N)), "identifier"),
        ("q", lambda rng: rng.permutation(N) * 1000 + 7, "identifier"),
        ("q", lambda rng: rng.normal(3000, 900, N).round() * 100, "number"),
        ("q", lambda rng: [f"${value:,.2f}" for value in rng.uniform(1, 9000, N)], "number"),
        ("q", lambda rng: rng.choice(["101,202", "303", "101"], N), "category"),
        ("file", lambda rng: [f"scans/left/{row}.png" for row in range(N)], "identifier"),
        ("patient", lambda rng: rng.integers(0, 12, N), "group"),
        ("customerid", lambda rng: rng.integers(0, 80, N), "group"),
        ("doc_id", lambda rng: rng.integers(0, 80, N), "group"),
        ("q", lambda rng: [f"P{number:04}" for number in rng.integers(0, 80, N)], "group"),
        ("q", lambda rng: digests(rng.integers(0, 80, N).tolist()), "group"),
        ("USUBJID", lambda rng: [f"A-01-{n:03}" for n in rng.integers(0, 20, N)], "group"),
        ("PatNr", lambda rng: rng.integers(0, 20, N), "group"),
        ("q", lambda rng: [f"u{n}@example.org" for n in rng.integers(0, 80, N)], "group"),
        ("household", lambda rng: rng.integers(1, 8, N), "number"),
        ("household_id", lambda rng: rng.integers(1, 8, N), "group"),
        ("store_id", lambda rng: rng.integers(0, 6, N), "category"),
        ("subject", lambda rng: rng.choice(FILLER, N), "category"),
        ("zip", lambda rng: [f"0{number}" for number in rng.integers(2100, 2180, N)], "category"),
        ("zip", lambda rng: rng.integers(10000, 10080, N), "number"),
        ("age", lambda rng: np.sort(rng.integers(18, 90, N)), "number"),
        ("year", lambda rng: np.arange(N) + 1700, "number"),
        ("price", lambda rng: np.sort(rng.choice(10**7, N, replace=False)), "number"),
        ("q", lambda rng: np.sort(rng.lognormal(15, 1, N).round()), "number"),
        ("q", lambda rng: rng.choice(10**6, N, replace=False), "number"),
        ("humid", lambda rng: rng.integers(0, 100, N), "number"),
        ("heat_index", lambda rng: rng.integers(0, 100, N), "number"),
        ("visits_per_patient", lambda rng: rng.integers(0, 40, N), "number"),
        ("weight", lambda rng: ["N/A", *map(str, rng.integers(50, 90, N - 1))], "number"),
    ],
)
def test_identifiers_are_told_from_measurements_and_categories(table, rng, name, make, role):
    assert role_of(name, make(rng), *table) == role


def test_a_counter_of_groups_is_told_from_a_measurement_by_the_labels(table, rng):
    X, number = table[0], rng.permutation(N) // 4
    own_labels = rng.binomial(1, 0.4, (N, 3))[number] ^ (rng.random((N, 3)) < 0.05)
    assert role_of("q", number, X, own_labels) == "group"
    assert row_groups(X.assign(q=number), own_labels).max() == number.max()
    assert role_of("q", rng.integers(0, 250, N)[number], X, own_labels) == "number"
    assert role_of("q", number, X, number[:, None] > [10, 30, 50]) == "number"
    assert role_of("q", number, X, table[1]) == "number"


def letters(number):
    return "".join(chr(97 + int(digit)) for digit in str(number))


@pytest.mark.parametrize("n_groups", [30, 100])
@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("q", lambda number: f"ABC-01-{number:04}"),
        ("q", letters),
        ("q", lambda number: 4_000_000 + number**2),
        ("eid", lambda number: number),
        ("nhs_number", lambda number: number * 79),
        ("name", lambda number: f"Ann {letters(number)}"),
    ],
)
def test_groups_under_any_name_are_found_by_their_labels(table, rng, n_groups, name, spell):
    X, group = table[0], rng.permutation(N) % n_groups
    own_labels = rng.binomial(1, 0.4, (N, 3))[group] ^ (rng.random((N, 3)) < 0.02)
    cells = [spell(number) for number in group]
    groups = row_groups(X.assign(**{name: cells}), own_labels)
    np.testing.assert_array_equal(groups[:, None] == groups, group[:, None] == group)
    assert role_of(name, cells, *table) != "group"


def test_a_column_is_no_group_if_copies_or_patients_explain_its_labels(table, rng):
    X, Y = table
    row = np.arange(N) // 3
    towns = np.array([letters(number) for number in rng.integers(0, 300, N)])[row]
    assert role_of("town", towns, X, Y.iloc[row]) == "group"
    assert role_of("town", towns, X.iloc[row], Y.iloc[row]) == "category"
    assert role_of("town", towns, X.assign(patient=row), Y.iloc[row]) == "category"


@pytest.mark.parametrize("n_rows", [600, 1500])
@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("error", "ERR-{}".format),
        ("aircraft", "A{}".format),
        ("category_id", int),
        ("shop_id", int),
    ],
)
def test_few_codes_with_many_rows_are_categories_though_they_decide(rng, n_rows, name, spell):
    code = rng.integers(300, 340, n_rows)
    X = pd.DataFrame({"size": rng.normal(size=n_rows)})
    assert role_of(name, [spell(number) for number in code], X, code % 3) == "category"


@pytest.mark.parametrize(("spell", "role"), [(int, "number"), ("E{:03}.x".format, "category")])
def test_many_ordered_values_that_decide_without_noise_stay(rng, spell, role):
    value = rng.integers(0, 200, 2000)
    X, Y = pd.DataFrame({"size": rng.normal(size=2000)}), value[:, None] > np.arange(20, 200, 30)
    assert role_of("q", [spell(each) for each in value], X, Y) == role


def test_a_code_is_the_same_category_with_a_decimal_point():
    encoder = FeatureEncoder().fit(pd.DataFrame({"ward": ["4", "C", "7.0", "7"], "age": 1}))
    found = encoder.transform(pd.DataFrame({"ward": ["4.0", "7", "7.00", "4.5"], "age": 1}))
    assert found[:, 1:].tolist() == [[1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 0]]


@given(st.integers(0, 1000), st.integers(20, 400), st.integers(1, 7))
def test_whole_measurements_in_any_order_are_no_identifiers(seed, n_rows, digits):
    X = np.random.default_rng(seed).normal(0, 10**digits, (n_rows, 3)).round()
    assert all(column.is_used for column in column_roles(X[X[:, 0].argsort()]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_matrix_loses_a_row_counter_but_not_its_ranks(rng, form):
    X = np.column_stack([np.arange(N), rng.normal(size=(N, 3))])
    assert FeatureEncoder().fit_transform(form(X)).shape == (N, 3)
    assert FeatureEncoder(keep=[0]).fit_transform(form(X)).shape == (N, 4)
    assert FeatureEncoder().fit_transform(form(X.argsort(axis=0))).shape == (N, 4)


def spans(tags):
    return [{"start": 3 * at, "end": 40 - len(tag), "label": tag} for at, tag in enumerate(tags)]


COPIES = {
    "joined": lambda tags, rng: "; ".join(rng.permutation(tags)).upper().replace("-", "_"),
    "renamed": lambda tags, rng: "|".join(tag[::-1] for tag in rng.permutation(tags)),
    "bit mask": lambda tags, rng: int(np.isin(TAGS, tags) @ [1, 2, 4, 8]),
    "flag": lambda tags, rng: int("quality" in tags),
    "opposite flag": lambda tags, rng: "no" if "quality" in tags else "yes",
    "spans": lambda tags, rng: spans(tags),
    "JSON": lambda tags, rng: json.dumps(spans(tags)),
    "list": lambda tags, rng: tags,
}


@pytest.mark.parametrize("form", COPIES)
@pytest.mark.parametrize("is_named", [True, False])
def test_copies_of_the_labels_are_set_aside(table, rng, form, is_named):
    X, Y = table
    cells = [COPIES[form](TAGS[row > 0].tolist(), rng) for row in Y.to_numpy()]
    assert role_of("extra", cells, X, Y if is_named else Y.to_numpy()) == "label copy"
    assert role_of("extra", cells, X, Y.sample(frac=1, random_state=0)) != "label copy"
    assert role_of("extra", cells, X, Y, keep=["extra"]) != "label copy"


def test_a_copy_is_found_among_labels_that_are_not_annotated(table, rng):
    X, Y = table
    assert role_of("extra", Y["billing"], X, Y.mask(rng.random(Y.shape) < 0.3)) == "label copy"


def test_a_renamed_class_is_a_copy_and_a_finer_category_is_not(table, rng):
    city = rng.integers(0, 12, N)
    assert role_of("extra", np.array(FILLER)[city % 3], table[0], city % 3) == "label copy"
    assert role_of("extra", pd.Categorical(city), table[0], city % 3) == "category"


def test_a_text_that_mentions_its_tags_is_a_feature(table):
    X, Y = table
    texts = [" ".join([*TAGS[row > 0], text]) for row, text in zip(Y.values, X.text, strict=True)]
    assert role_of("extra", texts, X, Y) == "text"


def flags(rng, width, density):
    return pd.DataFrame(rng.binomial(1, density, (N, width))).add_prefix("symptom ")


@pytest.mark.parametrize(("width", "density"), [(5, 0.5), (40, 0.1), (150, 0.5)])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_renamed_copy_in_a_checklist_is_set_aside_aloud(table, rng, width, density, is_named):
    X, Y = table
    honest = flags(rng, width, density).assign(size=X["size"])
    spoilt, name = honest.assign(outcome=Y["billing"]), "outcome"
    if not is_named:
        honest, spoilt, name = honest.to_numpy(), spoilt.to_numpy(), width + 1
    with pytest.warns(UserWarning, match=f"Set aside.*{name}.*'billing'.*`keep=`"):
        encoded = FeatureEncoder().fit_transform(spoilt, Y)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(encoded, FeatureEncoder().fit_transform(honest, Y))
        assert FeatureEncoder(keep=[name]).fit(spoilt, Y).roles_[-1].is_used


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array])
@pytest.mark.parametrize("share_missing", [0, 0.3])
def test_a_word_that_equals_a_label_is_used_aloud(table, rng, form, share_missing):
    Y = table[1]
    words = flags(rng, 200, 0.05).assign(wider=Y["billing"] | Y["quality"], refund=Y["billing"])
    Y = Y.mask(rng.random(Y.shape) < share_missing)
    name = "refund" if form is pd.DataFrame else 201
    with pytest.warns(UserWarning, match=f"Used as.*{name}.*'billing'.*`ignore=`.*`keep=`"):
        roles = FeatureEncoder().fit(form(words), Y).roles_
    assert [at for at, column in enumerate(roles) if column.may_be_copy] == [201]
    with warnings.catch_warnings(action="error"):
        FeatureEncoder(keep=[name]).fit(form(words), Y)


def test_a_flag_named_after_its_label_is_a_copy_even_in_a_bag(table, rng):
    Y = table[1]
    assert role_of("is_billing", Y["billing"], flags(rng, 200, 0.05), Y) == "label copy"


def test_one_class_may_have_a_trait_but_a_flag_for_each_is_a_copy(rng):
    X, y = flags(rng, 8, 0.5), rng.integers(0, 4, N)
    assert column_roles(X.assign(milk=(y == 0) * 1), y)[-1].may_be_copy
    one_hot = pd.get_dummies(y, dtype=int).set_axis(list("abcd"), axis=1)
    assert [column.role for column in column_roles(X.join(one_hot), y)[8:]] == ["label copy"] * 4


def test_a_table_of_few_distinct_rows_keeps_its_columns():
    X = pd.DataFrame({"colour": ["red", "green", "blue"] * 40, "ripe": [1, 0, 0] * 40})
    assert all(column.is_used for column in column_roles(X, ["cherry", "lime", "plum"] * 40))


def test_strong_features_of_public_sets_stay(shared_data):
    mushrooms = pd.read_csv(shared_data / "mushroom" / "mushrooms.csv")
    zoo = pd.read_csv(shared_data / "zoo" / "data-04-zoo.csv", comment="#", header=None).dropna()
    genbase = load_file(shared_data / "genbase" / "genbase-train.arff.gz")
    for X, y, aside in [
        (mushrooms.drop(columns="class"), mushrooms["class"], []),
        (zoo.iloc[:, :16], zoo[16].astype(int), []),
        (genbase.X, genbase.Y, ["protein"]),
    ]:
        assert [column.name for column in column_roles(X, y) if not column.is_used] == aside


def test_columns_set_aside_change_nothing_and_may_be_absent(table):
    X, Y = table
    expected = FeatureEncoder().fit_transform(X, Y).toarray()
    spoilt = X.assign(id=range(N), billing=Y["billing"]).iloc[:, [2, 0, 3, 1]]
    encoder = FeatureEncoder().fit(spoilt, Y)
    assert encoder.roles_ == column_roles(spoilt, Y)
    for new in spoilt, X, X.to_numpy(), spoilt.assign(id="other"):
        np.testing.assert_allclose(encoder.transform(new).toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("more", [{}, {"site": "main", "note": None}])
def test_a_table_with_nothing_usable_is_refused(more):
    X = pd.DataFrame({"image_name": [f"pic_{row}" for row in range(40)]} | more)
    with pytest.raises(ValueError, match=r"no usable feature.*'image_name'.*`keep=`"):
        FeatureEncoder().fit(X)
    assert FeatureEncoder(keep="image_name").fit(X).kinds_[0] == "text"


def test_a_target_that_is_no_labels_is_passed_over(table):
    X, _ = table
    assert FeatureEncoder().fit(X, X["size"]).kinds_ == ["text", "number"]


def test_groups_are_the_rows_that_share_an_identifier(table, rng):
    patient = rng.integers(0, 60, N).astype(float)
    patient[:20] = np.nan
    X = table[0].assign(product_id=rng.integers(0, 60, N), patient_id=patient)
    groups = row_groups(X)
    shared = (patient[:, None] == patient) | np.eye(N, dtype=bool)
    np.testing.assert_array_equal(groups[:, None] == groups, shared)
    assert row_groups(X, keep=["patient_id", "product_id"]) is None
    assert row_groups(table[0].text.tolist()) is None


@pytest.mark.parametrize("n_words", [8, 60, 900])
def test_the_words_of_a_long_text_are_all_counted(rng, n_words):
    texts = [" ".join(rng.choice(FILLER, n_words)) for _ in range(50)]
    (column,) = column_roles(pd.DataFrame({"body": texts}))
    assert int(column.reason.split()[1]) == pytest.approx(n_words, rel=0.05)
