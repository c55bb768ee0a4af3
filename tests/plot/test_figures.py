import io

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from skmlx import BinaryRelevance, plot
from skmlx.benchmark import compare
from skmlx.datasets import make_multilabel
from skmlx.plot._comparison import _alike_runs

NAMES = [r"$\bad{ and $", "_hidden", "<b>", "bell\x07", "x" * 200]


@pytest.fixture(scope="module")
def case():
    X, Y = make_multilabel(200, 10, 5, random_state=0)
    return X, pd.DataFrame(Y, columns=NAMES), BinaryRelevance().fit(X, Y).predict_proba(X)


@pytest.fixture(scope="module")
def results(case):
    return compare(dict.fromkeys(NAMES[:2], BinaryRelevance()), *case[:2], cv=2)


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax


@pytest.mark.parametrize(
    "figure",
    [
        plot.scores,
        plot.quality_against_time,
        plot.critical_difference,
        plot.label_f1,
        plot.label_frequencies,
        plot.cooccurrence,
    ],
)
def test_figures_of_results_show_names_as_text(results, figure, ax):
    assert drawn(figure(results, ax=ax)) is ax
    texts = [text.get_text() for text in ax.findobj(lambda item: hasattr(item, "get_text"))]
    assert all(any(text.startswith(name) for text in texts) for name in NAMES[:2])


def test_a_new_figure_is_made_without_axes(case):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    assert plot.label_frequencies(case[1]).figure is pyplot.gcf()
    pyplot.close()


def test_frequencies_are_bars_or_with_many_labels_a_curve(case, ax):
    plot.label_frequencies(case[1], ax=ax)
    assert [bar.get_width() for bar in ax.patches] == sorted(case[1].sum(), reverse=True)
    many = make_multilabel(500, 10, 100, random_state=0)
    plot.label_frequencies(many, ax=ax)
    assert ax.lines[0].get_ydata().tolist() == sorted(many.Y.sum(axis=0), reverse=True)


def test_cooccurrence_is_a_conditional_share(ax):
    plot.cooccurrence([["a", "b"], ["a"], ["a"], ["a"]], ax=ax)
    assert ax.images[0].get_array().tolist() == [[None, 0.25], [1, None]]


def test_the_precision_recall_curve_encloses_the_average_precision(case, ax):
    _, Y, proba = case
    drawn(plot.precision_recall(Y, proba, show=NAMES[:1], ax=ax))
    recall, precision = ax.lines[1].get_data()
    area = -np.sum(np.diff([*recall, 0]) * precision)
    assert area == pytest.approx(metrics.average_precision_score(Y.iloc[:, 0], proba[:, 0]))


def test_the_threshold_plot_marks_the_best_f1_of_the_annotated_cells(case, ax):
    _, Y, proba = case
    truth = Y.to_numpy(float, copy=True)
    truth[:50] = np.nan
    best = drawn(plot.threshold(truth, proba, label=1, ax=ax)).lines[-1].get_xdata()[0]
    f1 = {cut: metrics.f1_score(truth[50:, 1], proba[50:, 1] >= cut) for cut in proba[50:, 1]}
    assert f1[best] == max(f1.values())


def test_the_calibration_plot_pools_all_labels_and_refuses_margins(case, ax):
    _, Y, proba = case
    share, mean = calibration_curve(
        Y.to_numpy().ravel(), proba.ravel(), n_bins=10, strategy="uniform"
    )
    np.testing.assert_allclose(plot.calibration(Y, proba, ax=ax).lines[1].get_data(), [mean, share])
    with pytest.raises(ValueError, match="must hold probabilities"):
        plot.calibration(Y, proba - 1, ax=ax)
    with pytest.raises(ValueError, match="no label 'nope'"):
        plot.calibration(Y, proba, show=["nope"], ax=ax)


def test_confusion_pairs_misses_with_false_alarms(ax):
    drawn(plot.confusion([["a"], ["a"], ["b"]], [["b"], ["b"], ["b"]], ax=ax))
    assert ax.images[0].get_array().tolist() == [[None, 2], [0, None]]


def test_bars_join_only_strategies_of_which_no_two_differ():
    differs = np.abs(np.subtract.outer(*[np.array([1, 2, 3, 4, 9])] * 2)) > 2
    assert _alike_runs(differs) == [(0, 2), (1, 3)]
