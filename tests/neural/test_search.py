from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

from skmlx import NeuralClassifier
from skmlx.datasets import make_multilabel


def test_a_grid_search_on_two_processes_scores_as_on_one():
    X, Y = make_multilabel(100, 6, 3, cardinality=1.2, random_state=0)
    model = NeuralClassifier((8,), epochs=5, random_state=0)

    def scores(n_jobs):
        grid = {"learning_rate": [0.001, 0.05]}
        search = GridSearchCV(model, grid, cv=2, scoring="roc_auc", n_jobs=n_jobs, refit=False)
        return search.fit(X, Y).cv_results_["mean_test_score"]

    parallel = scores(2)
    assert_allclose(parallel, scores(1), atol=1e-6)
    assert parallel[1] > parallel[0]
