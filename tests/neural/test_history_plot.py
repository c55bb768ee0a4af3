"""The figure of a network's training."""

import pytest
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

from skmlx.plot._history import training_history
from tests.neural.networks import small


def test_the_curves_are_the_history_and_the_kept_epoch_is_marked(data):
    model = small(early_stopping=True, epochs=200, learning_rate=0.1, patience=2, metrics=["auc"])
    ax = Figure().subplots()
    assert training_history(make_pipeline(model).fit(*data), ax, metric="auc") is ax
    training, validation, kept = ax.lines
    assert list(training.get_ydata()) == model.history_["auc"]
    assert list(validation.get_ydata()) == model.history_["val_auc"]
    assert kept.get_xdata()[0] == model.best_epoch_ + 1


def test_what_cannot_be_drawn_is_named(data):
    with pytest.raises(ValueError, match="no training history"):
        training_history(small())
    with pytest.raises(ValueError, match="one of 'loss', not 'auc'"):
        training_history(small().fit(*data), metric="auc")
