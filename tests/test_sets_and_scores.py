"""One pass gives what `predict` and the scores give apart."""

import numpy as np
import pytest
from scipy import sparse

import skmlx
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(90, n_labels=5, random_state=0)
MODELS = {
    "limits": skmlx.ThresholdClassifier(threshold=0.3, min_labels=1, max_labels=2),
    "margins": skmlx.ThresholdClassifier(skmlx.LinearClassifier("squared_hinge"), threshold=-0.2),
    "sparse sets": skmlx.LabelPowerset(sparse_output=True),
    "auto": skmlx.AutoClassifier(effort="fast", random_state=0),
}
TARGETS = {"labels": Y, "two classes": Y[:, 0], "classes": Y[:, :3].argmax(axis=1)}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", MODELS)
def test_sets_and_scores_equal_the_separate_calls(name, target, monkeypatch):
    monkeypatch.setattr("skmlx.base.BATCH_CELLS", 100)
    model = MODELS[name].fit(X, TARGETS[target])
    sets, scores = model.sets_and_scores(X)
    predicted = model.predict(X)
    if target == "labels":
        assert (sparse.csr_array(predicted) != sparse.csr_array(sets)).nnz == 0
    else:
        assert model.classes_[np.nonzero(sets)[1]].tolist() == predicted.tolist()
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(scores, model.predict_proba(X))
    else:
        margins = model.decision_function(X).reshape(len(X), -1)
        np.testing.assert_allclose(scores[:, -margins.shape[1] :], margins)
