"""scikit-multilearn-ng, which has the import name of the original and so lives apart."""

from sklearn.linear_model import LogisticRegression
from skmultilearn.adapt import MLkNN
from skmultilearn.ensemble import RakelD
from skmultilearn.problem_transform import BinaryRelevance, ClassifierChain, LabelPowerset
from threadpoolctl import threadpool_limits

from benchmarks._measure import best_time

# By default the peer makes X dense, which is far slower for logistic regression.
_SPARSE = [False, True]
_STRATEGIES = {
    "relevance": lambda base: BinaryRelevance(base, require_dense=_SPARSE),
    "chain": lambda base: ClassifierChain(base, require_dense=_SPARSE),
    "powerset": lambda base: LabelPowerset(base, require_dense=_SPARSE),
    "rakel": lambda base: RakelD(base, labelset_size=3, base_classifier_require_dense=_SPARSE),
}


def mlknn(X_train, Y_train, X_test, k=10, n_jobs=None):
    """Time ML-kNN."""
    return _measure(MLkNN(k=k, n_jobs=n_jobs), X_train, Y_train, X_test)


def strategy(name, X_train, Y_train, X_test, C=1.0, proba_rows=0, blas_threads=1):
    """Time "relevance", "chain", "powerset" or "rakel" (disjoint) over logistic regression.

    If `proba_rows` is not 0, ``predict_proba`` is timed too, on that many test rows.
    """
    model = _STRATEGIES[name](LogisticRegression(C=C))
    with threadpool_limits(blas_threads):
        result = _measure(model, X_train, Y_train, X_test)
        if proba_rows:
            seconds, probabilities = best_time(lambda: model.predict_proba(X_test[:proba_rows]))
            result.update(predict_proba=seconds, probabilities=probabilities.toarray())
    return result


def _measure(model, X_train, Y_train, X_test):
    """Return the seconds of "fit" and "predict", and the dense "predictions"."""
    fit, _ = best_time(lambda: model.fit(X_train, Y_train))
    predict, predictions = best_time(lambda: model.predict(X_test))
    return {"fit": fit, "predict": predict, "predictions": predictions.toarray().astype("int8")}
