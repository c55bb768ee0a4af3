"""The types that a model file may hold.

skops itself trusts built-in containers, arrays, ufuncs and scikit-learn's estimators. Everything
else is listed here by name, never by package: ``numpy.load`` would run a pickle. Add only what
does no harm whatever arguments or attributes a file gives it.
"""

from importlib import import_module
from typing import Any

import skmlx

_LISTED = {
    "builtins": ["dict", "frozenset", "object", "range"],
    "collections": ["OrderedDict"],
    "functools": ["partial"],
    "numpy": ["dtype"],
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
    "skmlx._meta._columns": ["Columns", "ConstantClassifier"],
    "skmlx._data.labels._canonical": ["Labels"],
    "skmlx._data.labels._space": ["LabelSpace"],
    "skmlx.decision._calibration": ["Isotonic", "Sigmoid"],
    "skmlx.metrics._scorers": ["Scorer"],
    "skmlx.model_selection._fitted": ["FittedModel"],
    "skmlx.model_selection._splitters": [
        *["MultilabelStratifiedGroupKFold", "MultilabelStratifiedKFold"],
        *["MultilabelStratifiedShuffleSplit", "RepeatedMultilabelStratifiedKFold"],
    ],
    "skmlx.neighbors._search": ["NeighborSearch"],
    "skmlx.neural._architecture": ["Architecture"],
    "skmlx.neural._network": ["Network"],
    "skmlx.neural._scaling": ["Scaling"],
    "skmlx.persistence._packing": ["Packed"],
    "skmlx.preprocessing._encoder": ["FeatureEncoder"],
    "skmlx.preprocessing._selection": ["chi2"],
    "skmlx.preprocessing._text": ["TextEncoder"],
    "skmlx.tree._tree": ["Tree"],
}


def is_trusted(full_name: str) -> bool:
    """Whether a name is listed above, or is that of a public estimator or metric of skmlx."""
    module, _, name = full_name.rpartition(".")
    if name in _LISTED.get(module, []):
        return True
    is_metric = module == "skmlx.metrics._functions"
    home = import_module("skmlx.metrics") if is_metric else skmlx
    is_public = name in home.__all__ and (is_metric or name[0].isupper())
    return is_public and type_name(getattr(home, name)) == full_name


def type_name(code: Any) -> str:
    return code if isinstance(code, str) else f"{code.__module__}.{code.__name__}"
