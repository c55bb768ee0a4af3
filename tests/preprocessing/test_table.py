import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from skmlx.preprocessing import FeatureEncoder, TableEncoder

FRAME = pd.DataFrame(
    {
        "user_id": range(6),
        "size": [1.5, np.nan, 3, 4, 5, 2],
        "plan": ["free", "Paid", "Paid", "paid", "free", "free"],
        "joined": [f"2024-01-0{day}" for day in (1, 2, 2, 4, 5, 6)],
        "place": [[0.5, 1.0], [2.5, 3.0]] * 3,
    }
)


def test_columns_keep_their_values_gaps_and_categories():
    encoder = TableEncoder()
    table = encoder.fit_transform(FRAME)
    names = ["size", "joined", "place[0]", "place[1]", "joined: weekday", "plan"]
    assert list(table) == list(encoder.get_feature_names_out()) == names
    assert_array_equal(table["size"], FRAME["size"])
    assert table["joined"][0] == pd.Timestamp("2024-01-01").timestamp()
    assert (
        table["joined: weekday"].tolist() == pd.to_datetime(FRAME["joined"]).dt.day_of_week.tolist()
    )
    assert table["plan"].tolist() == ["free", "Paid", "Paid", "Paid", "free", "free"]


def test_new_values_are_held_in_range_and_unknown_categories_are_gaps():
    encoder = TableEncoder().fit(FRAME)
    row = {"size": 90, "plan": "gold", "joined": "2030-01-06", "place": None}
    new = encoder.transform([row]).iloc[0]
    assert (new["size"], new["joined"]) == (5, pd.Timestamp("2024-01-06").timestamp())
    assert new[["plan", "joined: weekday", "place[0]"]].isna().all()


def test_with_text_it_gives_the_matrix_of_the_feature_encoder():
    frame = FRAME.assign(note=["the parcel came a week too late", "it came on time and works"] * 3)
    ours, plain = (each().fit_transform(frame) for each in (TableEncoder, FeatureEncoder))
    assert_array_equal(ours.toarray(), plain.toarray())
