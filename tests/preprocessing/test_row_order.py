import numpy as np
import pandas as pd
import pytest

from skmlx.preprocessing import column_roles

N = 600
DATES = pd.date_range("2021-01-01", periods=N, freq="44h")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def role_of(name, cells, y, **options):
    X = pd.DataFrame({"x": np.random.default_rng(1).normal(size=N), name: cells})
    return column_roles(X, y, **options)[-1].role


def sorted_rows(Y, n_keys):
    return Y[np.lexsort(Y.T[:n_keys])]


SORTED = {
    "classes": lambda rng: np.sort(rng.integers(0, 4, N)),
    "label sets": lambda rng: sorted_rows(rng.binomial(1, 0.3, (N, 5)), 5),
    "one label": lambda rng: sorted_rows(rng.binomial(1, 0.3, (N, 5)), 1),
}
RISING = {
    "created": lambda rng: DATES.strftime("%d %b %Y"),
    "opened": lambda rng: DATES + pd.to_timedelta(rng.integers(0, 5, N), "D"),
    "views": lambda rng: (1.01 ** np.arange(N)).round(),
    "q": lambda rng: rng.integers(0, 5, N).cumsum(),
    "falling": lambda rng: np.where(rng.random(N) < 0.1, np.nan, -rng.random(N).cumsum()),
}


@pytest.mark.parametrize("order", SORTED)
@pytest.mark.parametrize("name", RISING)
def test_what_follows_the_rows_is_set_aside_only_in_a_sorted_file(rng, order, name):
    y, cells = SORTED[order](rng), RISING[name](rng)
    assert role_of(name, cells, y) == "row order"
    assert role_of(name, cells, y, keep=[name]) in ("number", "date")
    assert role_of(name, cells, rng.permutation(y)) in ("number", "date")


def test_a_date_does_not_tell_which_of_two_joined_files_a_row_came_from(rng):
    Y = np.kron(np.eye(2, dtype=int), np.ones((N // 2, 4), int)) * (rng.random((N, 8)) < 0.4)
    assert role_of("fetched", DATES, Y) == "row order"


@pytest.mark.parametrize(
    ("name", "shape", "noise"),
    [("q", "normal", 0), ("age", "uniform", 0), ("q", "uniform", 0.3), ("count", "lognormal", 1)],
)
def test_a_measurement_that_sorts_the_file_and_decides_the_labels_stays(rng, name, shape, noise):
    values = np.sort(getattr(rng, shape)(size=N))
    Y = values[:, None] + rng.normal(0, noise, (N, 2)) > np.quantile(values, [0.4, 0.7])
    assert role_of(name, values, Y) == "number"


def test_a_feature_that_separates_sorted_classes_stays(rng):
    y = np.arange(N) // 60
    assert role_of("q", y + rng.normal(0, 0.1, N), y) == "number"


def test_a_date_stays_if_the_labels_come_back_each_year():
    assert role_of("day", DATES, DATES.quarter.to_numpy()) == "date"
