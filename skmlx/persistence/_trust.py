"""The types that a model file may hold.

skops itself trusts built-in containers, arrays, ufuncs and scikit-learn's estimators. Everything
else is listed here by name, never by package: ``numpy.load`` would run a pickle. Add only what
does no harm whatever arguments or attributes a file gives it.
"""

from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

from skmlx.persistence._names import SKLEARN_PARTS, find

_LISTED = {
    "builtins": ["dict", "frozenset", "object", "range"],
    "collections": ["OrderedDict"],
    "functools": ["partial"],
    "numpy": ["dtype", "number"],
    "scipy.sparse._coo": ["coo_array", "coo_matrix"],
    "scipy.sparse._csc": ["csc_array", "csc_matrix"],
    "scipy.sparse._csr": ["csr_array", "csr_matrix"],
    "scipy.sparse._dia": ["dia_array", "dia_matrix"],
    "sklearn._loss.link": ["HalfLogitLink", "Interval", "LogitLink", "MultinomialLogit"],
    "sklearn._loss.loss": ["ExponentialLoss", "HalfBinomialLoss", "HalfMultinomialLoss"],
    "sklearn.calibration": ["_CalibratedClassifier", "_SigmoidCalibration", "_TemperatureScaling"],
    "sklearn.compose._column_transformer": ["_RemainderColsList", "make_column_selector"],
    "sklearn.ensemble._hist_gradient_boosting.binning": ["_BinMapper"],
    "sklearn.ensemble._hist_gradient_boosting.predictor": ["TreePredictor"],
    "sklearn.feature_selection._mutual_info": ["mutual_info_classif"],
    "sklearn.feature_selection._univariate_selection": ["chi2", "f_classif"],
    "sklearn.metrics._classification": [
        *["accuracy_score", "f1_score", "fbeta_score", "hamming_loss", "jaccard_score"],
        *["balanced_accuracy_score", "log_loss", "precision_score", "recall_score"],
    ],
    "sklearn.metrics._dist_metrics": ["EuclideanDistance64", "ManhattanDistance64"],
    "sklearn.metrics._ranking": [
        *["average_precision_score", "label_ranking_average_precision_score", "roc_auc_score"],
    ],
    "sklearn.metrics._scorer": ["_MultimetricScorer", "_PassthroughScorer", "_Scorer"],
    "sklearn.model_selection._split": [
        *["GroupKFold", "KFold", "PredefinedSplit", "RepeatedKFold", "RepeatedStratifiedKFold"],
        *["ShuffleSplit", "StratifiedGroupKFold", "StratifiedKFold", "StratifiedShuffleSplit"],
        "TimeSeriesSplit",
    ],
    "sklearn.neighbors._ball_tree": ["BallTree"],
    "sklearn.neighbors._kd_tree": ["KDTree"],
    "sklearn.neural_network._stochastic_optimizers": ["AdamOptimizer", "SGDOptimizer"],
    "sklearn.tree._tree": ["Tree"],
    "sklearn.utils._bunch": ["Bunch"],
    "sklearn.utils._metadata_requests": ["MetadataRequest", "MethodMetadataRequest"],
    "sklearn.utils.validation": ["check_array"],
}


def is_trusted(name: str) -> bool:
    """Whether `name` is listed, or is an estimator, splitter or computation of skmlx."""
    if not name.startswith("skmlx."):
        module, _, member = name.rpartition(".")
        return name in SKLEARN_PARTS or member in _LISTED.get(module, [])
    if isinstance(code := find(name), type):
        return issubclass(code, BaseEstimator | BaseCrossValidator)
    return name.startswith(("skmlx.metrics.", "skmlx.preprocessing."))
