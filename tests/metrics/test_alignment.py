"""Tags beside a matrix whose columns have no names."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from skmlx import metrics

TAGS, MATRIX, NAMES = [["b"], ["c"], ["d"]], np.eye(3), ["a", "b", "c"]
FUNCTIONS = [
    function
    for function in map(vars(metrics).get, metrics.__all__)
    if inspect.isfunction(function) and "Y_true" in inspect.signature(function).parameters
]


def required(function):
    options = {"beta": 2, "parents": {"c": "b"}}
    return {name: options[name] for name in options.keys() & inspect.signature(function).parameters}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_tags_are_not_matched_with_a_matrix_by_position(function):
    parameters = inspect.signature(function).parameters
    options = required(function)
    pairs = [(TAGS, MATRIX), (MATRIX, TAGS)] if "Y_pred" in parameters else [(TAGS, MATRIX)]
    for pair in pairs:
        with pytest.raises(ValueError, match=r"labels=model\.label_names_"):
            function(*pair, **options)


@pytest.mark.filterwarnings("ignore:Y holds 1 label")
@pytest.mark.parametrize("pair", [(TAGS, MATRIX), (MATRIX, TAGS)])
def test_labels_name_the_columns_of_the_matrix(pair):
    assert metrics.evaluate(*pair, metrics="f1_micro", labels=NAMES) == {"f1_micro": 0}
    assert metrics.evaluate(*pair, metrics="f1_micro", labels=list("bcd")) == {"f1_micro": 1}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_function_takes_the_names_of_the_columns(function):
    options = required(function)
    names, output = ["d", "b", "c"], np.array([[0, 1, 0], [1, 0, 1], [1, 0, 0]])
    expected = function(TAGS, pd.DataFrame(output, columns=names), **options)
    assert str(function(TAGS, output, labels=names, **options)) == str(expected)


def test_frames_but_not_tags_are_matched_by_position_with_a_model_without_names():
    frame = pd.DataFrame(MATRIX, columns=NAMES)
    assert metrics.f1_score(frame, MATRIX) == metrics.f1_score(MATRIX, frame) == 1
    model = DecisionTreeClassifier().fit(MATRIX, MATRIX)
    assert metrics.get_scorer("f1_micro")(model, MATRIX, frame) == 1
    with pytest.raises(ValueError, match="fitted on columns without names"):
        metrics.get_scorer("f1_micro")(model, MATRIX, TAGS)
