import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skmlx.preprocessing import FeatureEncoder

TIMES = pd.Series(pd.date_range("2023-05-01 00:05", periods=120, freq="79h"))


def encoded(cells, **options):
    return FeatureEncoder(**options).fit_transform(pd.DataFrame({"opened": cells}))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%y",
        "%d%b%Y",
        "%Y%m%d",
        "%B %d, %Y",
        "%A, %d %B %Y",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S +00:00",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S +0000 %Y",
    ],
)
def test_common_spellings_are_read_as_the_dates_they_spell(spelling):
    times = TIMES if "%M" in spelling else TIMES.dt.normalize()
    written = times.dt.strftime(spelling).mask(times.index == 7, "N/A")
    np.testing.assert_allclose(encoded(written), encoded(times.mask(times.index == 7)), atol=1e-9)


@pytest.mark.parametrize("cells", [["1.2.10", "1.3.11"], ["May", "June"], ["10-12", "11-12"]])
def test_look_alikes_are_not_dates(cells):
    assert FeatureEncoder().fit(pd.DataFrame({"a": cells, "b": [1, 2]})).kinds_[0] != "date"


@pytest.mark.parametrize(
    "cells",
    [
        ["2023-05", "2023-06", None, "2024-02"],
        ["May 2023", "June 2023", None, "February 2024"],
        ["May 1st, 2023", "June 1st, 2023", None, "Feb 1st, 2024"],
        [20230501, 20230601, None, 20240201],
    ],
)
def test_months_ordinals_and_whole_numbers_can_be_dates(cells):
    found = FeatureEncoder().fit_transform(pd.DataFrame({"date": cells}))
    np.testing.assert_allclose(found, encoded(["2023-05-01", "2023-06-01", None, "2024-02-01"]))


@pytest.mark.parametrize(
    ("zone", "hours"),
    [("GMT+1", 1), ("GMT-10", -10), ("UTC+5:30", 5.5), ("EST", -5), ("GMT+0200 (Cairo Time)", 2)],
)
def test_named_zones_become_utc(zone, hours):
    local = (TIMES + pd.Timedelta(hours=hours)).dt.strftime(f"%Y/%m/%d %I:%M:%S %p {zone}")
    written = local.where(TIMES.index % 2 == 0, TIMES.dt.strftime("%Y/%m/%d %I:%M:%S %p GMT"))
    np.testing.assert_allclose(encoded(written), encoded(TIMES), atol=1e-9)


@pytest.mark.parametrize("zero", ["0000-00-00", "0000-00-00 00:00:00"])
def test_the_zero_date_of_a_database_is_a_gap(zero):
    is_gap = TIMES.index % 7 == 0
    np.testing.assert_allclose(
        encoded(TIMES.astype(str).mask(is_gap, zero)), encoded(TIMES.mask(is_gap)), atol=1e-9
    )


@pytest.mark.parametrize("old", ["%d/%m/%Y %H:%M:%S", "%d/%m/%y %I:%M %p", "%d/%m/%Y"])
@pytest.mark.parametrize("new", ["%d/%m/%Y %H:%M", "%d/%m/%y %H:%M:%S", "%d/%m/%Y"])
def test_new_rows_may_gain_or_lose_seconds_time_and_century(old, new):
    encoder = FeatureEncoder().fit(TIMES.dt.strftime(old))
    times = TIMES if "%M" in new else TIMES.dt.normalize()
    np.testing.assert_allclose(
        encoder.transform(times.dt.strftime(new)), encoder.transform(times.astype(str))
    )


def test_an_ambiguous_order_is_asked_for():
    cells = ["01/01/2024", "03/04/2024", "04/03/2024"]
    with pytest.raises(ValueError, match=r"'opened'.*'03/04/2024'.*`day_first=True`"):
        encoded(cells)
    assert encoded(cells, day_first=True)[:, 0].argmax() == 1
    assert encoded(cells, day_first=False)[:, 0].argmax() == 2


def test_the_order_found_in_training_holds_for_new_rows():
    encoder = FeatureEncoder().fit(TIMES.dt.strftime("%d/%m/%Y"))
    np.testing.assert_array_equal(*encoder.transform(["03/04/2024", "2024-04-03"]))
    with pytest.raises(ValueError, match="dates of the form %d/%m/%Y, but row 0 holds '04/23"):
        encoder.transform(["04/23/2024"])


def test_month_weekday_and_hour_agree_with_pandas():
    times = TIMES - pd.Timedelta(days=19_700)  # on both sides of 1970
    encoder = FeatureEncoder()
    X = encoder.fit_transform(times.to_frame("t"))
    column = dict(zip(encoder.get_feature_names_out(), X.T, strict=True))
    np.testing.assert_array_equal(column["t: month=7"], times.dt.month == 7)
    np.testing.assert_array_equal(column["t: weekday=Sunday"], times.dt.day_name() == "Sunday")
    np.testing.assert_array_equal(column["t: hour=7"], times.dt.hour == 7)


def test_only_the_cycle_that_the_labels_follow_is_kept():
    X = pd.DataFrame({"t": pd.date_range("2023-01-01", periods=1500, freq="5h")})
    y = X.t.dt.day_of_week >= 5
    model = make_pipeline(FeatureEncoder(), LogisticRegression()).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) == 1
    assert all("weekday" in name for name in model[0].get_feature_names_out()[1:])


def test_a_later_month_gets_the_last_date_and_the_mean_month():
    encoder = FeatureEncoder()
    X = encoder.fit_transform(TIMES[:40].to_frame("t"))
    later = encoder.transform(pd.DataFrame({"t": ["2031-12-24"]}))[0]
    months = ["month" in name for name in encoder.get_feature_names_out()]
    assert later[0] == X[:, 0].max()
    np.testing.assert_allclose(later[months], X[:, months].mean(axis=0))
