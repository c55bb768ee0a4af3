import pytest

from skmlx import LabelTextClassifier
from skmlx.benchmark import compare
from skmlx.metrics import get_scorer
from tests.text.tickets import long_tail

pytestmark = pytest.mark.filterwarnings("ignore:Y holds")
METRICS = ["f1_micro", "ranking_average_precision"]


def seen(Y):
    return Y.loc[:, Y.any()]


def scores(texts, Y, **options):
    results = compare(["label-text"], texts, Y, metrics=METRICS, tune_thresholds=False, **options)
    own = [cell.scores for cell in results.cells if cell.strategy == "label-text"]
    return {name: sum(each[name] for each in own) / len(own) for name in METRICS}


@pytest.mark.parametrize("has_test_set", [False, True])
def test_a_label_known_only_from_the_test_rows_is_a_miss(has_test_set):
    (texts, Y), (new_texts, new_Y) = long_tail(200, 0), long_tail(1000, 1)
    options = {"test": (new_texts, new_Y)} if has_test_set else {"cv": 3}
    model = LabelTextClassifier().fit(texts, seen(Y))
    for name, score in scores(texts, seen(Y), **options).items():
        assert score < get_scorer(name)(model, new_texts, new_Y) + 0.05


@pytest.mark.parametrize("is_described", [False, True])
def test_a_label_that_training_names_or_describes_counts(is_described):
    (texts, Y), test = long_tail(200, 0), long_tail(300, 1)
    if is_described:
        result = scores(texts, seen(Y), test=test, descriptions={name: name for name in Y})
    else:
        result = scores(texts, Y, test=test)
    assert result["f1_micro"] > 0.9
