"""Multilabel metrics, scorers and error analysis."""

from skmlx.metrics._analysis import label_confusion_matrix, label_report, worst_errors
from skmlx.metrics._comparison import (
    Comparison,
    Counts,
    UnseenLabelsWarning,
    check_scores,
    compare,
    known_labels,
)
from skmlx.metrics._formulas import Overlap, overlap_of, ratio
from skmlx.metrics._functions import (
    average_precision_score,
    brier_score,
    calibration_error,
    coverage_error,
    f1_score,
    fbeta_score,
    hamming_loss,
    jaccard_score,
    label_propensity,
    log_loss,
    ndcg_at_k,
    one_error,
    precision_at_k,
    precision_score,
    ranking_average_precision,
    ranking_loss,
    recall_at_k,
    recall_score,
    roc_auc_score,
    subset_accuracy,
)
from skmlx.metrics._hierarchical import (
    broken_rules,
    hierarchical_f1_score,
    hierarchical_precision_score,
    hierarchical_recall_score,
)
from skmlx.metrics._names import (
    SET_METRICS,
    Metric,
    evaluate,
    find_metric,
    get_scorer_names,
    jackknife_error,
    measure,
)
from skmlx.metrics._ranks import Curve, label_columns, label_curves, pooled_curve
from skmlx.metrics._scorers import Scorer, get_scorer, parse_scoring, top_scores

__all__ = [
    "UnseenLabelsWarning",
    "average_precision_score",
    "brier_score",
    "broken_rules",
    "calibration_error",
    "coverage_error",
    "evaluate",
    "f1_score",
    "fbeta_score",
    "get_scorer",
    "get_scorer_names",
    "hamming_loss",
    "hierarchical_f1_score",
    "hierarchical_precision_score",
    "hierarchical_recall_score",
    "jaccard_score",
    "label_confusion_matrix",
    "label_propensity",
    "label_report",
    "log_loss",
    "ndcg_at_k",
    "one_error",
    "precision_at_k",
    "precision_score",
    "ranking_average_precision",
    "ranking_loss",
    "recall_at_k",
    "recall_score",
    "roc_auc_score",
    "subset_accuracy",
    "worst_errors",
]
