import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import accuracy_score

from skmlx import plot


def test_each_point_is_the_accuracy_of_the_rows_at_or_above_a_confidence():
    rng = np.random.default_rng(0)
    truth, predicted = rng.random((2, 60, 2)) < 0.2
    confidence = rng.integers(8, size=60)
    curve, point = plot.accuracy_coverage(truth, predicted, confidence, threshold=4).lines
    kept = [confidence >= level for level in range(8)]
    expected = [(rows.mean(), accuracy_score(truth[rows], predicted[rows])) for rows in kept]
    assert curve.get_xydata() == approx(np.array(expected))
    assert point.get_xydata()[0] == approx(expected[5])


def test_a_confidence_for_each_cell_is_refused():
    with pytest.raises(ValueError, match="one number for each of the 3 rows"):
        plot.accuracy_coverage(np.eye(3), np.eye(3), np.eye(3))
