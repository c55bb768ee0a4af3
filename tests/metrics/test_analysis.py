import numpy as np
import pandas as pd
from hypothesis import given
from sklearn.metrics import confusion_matrix

from skmlx.metrics import label_confusion_matrix, label_report, worst_errors
from tests.metrics.cases import problem, seeds, with_holes


@given(seeds)
def test_confusion_pairs_each_miss_with_each_false_alarm_of_its_row(seed):
    Y, scores, _ = problem(seed)
    Y, P = with_holes(Y, seed), scores > 0.5
    expected = np.diag(((Y == 1) & P).sum(axis=0))
    for y, p in zip(Y, P, strict=True):
        expected += np.outer((y == 1) & ~p, (y == 0) & p)
    np.testing.assert_array_equal(label_confusion_matrix(Y, P), expected)


def test_confusion_of_classes_is_the_usual_matrix():
    y, predicted = list("aabbcc"), list("abbbac")
    np.testing.assert_array_equal(
        label_confusion_matrix(y, predicted), confusion_matrix(y, predicted)
    )


def test_worst_errors_find_forgotten_annotations_first():
    Y = pd.DataFrame({"cat": [1, 0, 1, np.nan], "dog": [0, 0, 1, 0]})
    proba = np.array([[0.9, 0.6], [0.99, 0.1], [0.2, 0.8], [1.0, 0.3]])
    expected = [[1, "cat", "false alarm"], [2, "cat", "miss"], [0, "dog", "false alarm"]]
    for scores in (proba, 10 * proba - 5):
        assert worst_errors(Y, scores).iloc[:, :3].to_numpy().tolist() == expected
    assert worst_errors(Y, proba, 1).score.tolist() == [0.99]
    assert worst_errors(Y, proba, kind="miss").row.tolist() == [2]
    assert worst_errors(Y, proba, kind="false alarm").row.tolist() == [1, 0]
    assert worst_errors(np.eye(2), np.eye(2)).empty


def test_the_report_leaves_out_probability_metrics_for_margins():
    report = label_report([["a"], ["b"]], Y_score=[[2, -1], [-1, 3]], labels=["a", "b"])
    assert report.to_dict("index")["b"] == {"support": 1, "roc_auc": 1, "average_precision": 1}
