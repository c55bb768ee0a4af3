"""Metrics that know of a hierarchy and of exclusions."""

from typing import Any

from skmlx._data.constraints import LabelRules
from skmlx._data.hierarchy import Hierarchy, nodes_of, with_nodes
from skmlx._data.labels import Labels, read_labels
from skmlx._runtime.display import listed
from skmlx.metrics import _formulas as formulas
from skmlx.metrics._comparison import Comparison, compare, with_names


def hierarchical_f1_score(
    Y_true: Any,
    Y_pred: Any,
    parents: Any,
    *,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """F1 after both sides have gained the ancestors of their labels (Kiritchenko et al. 2006).

    A wrong label then earns credit for the ancestors that it shares with a true one.

    Parameters
    ----------
    Y_true, Y_pred : 0/1 matrices of shape (n_rows, n_labels), tag collections or class vectors
        Truth and prediction.
    parents : dict
        ``{child: parent}`` or ``{child: [parents]}``. An ancestor need not have a column.
    average, sample_weight, labels
        As in `fbeta_score`.

    Examples
    --------
    >>> hierarchical_f1_score([["cat"]], [["dog"]], {"cat": "pet", "dog": "pet"})
    0.5
    """
    c = compare(Y_true, Y_pred, None, sample_weight, labels)
    return formulas.overlap(
        with_ancestors(c, LabelRules.read(parents)), formulas.f_beta(1), average
    )


def hierarchical_precision_score(
    Y_true: Any,
    Y_pred: Any,
    parents: Any,
    *,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Share of the predicted labels and ancestors that are true; see `hierarchical_f1_score`.

    >>> hierarchical_precision_score([["pet"]], [["cat"]], {"cat": "pet"})
    0.5
    """
    c = compare(Y_true, Y_pred, None, sample_weight, labels)
    return formulas.overlap(
        with_ancestors(c, LabelRules.read(parents)), formulas.PRECISION, average
    )


def hierarchical_recall_score(
    Y_true: Any,
    Y_pred: Any,
    parents: Any,
    *,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Share of the true labels and ancestors that are predicted; see `hierarchical_f1_score`.

    >>> hierarchical_recall_score([["cat"]], [["pet"]], {"cat": "pet"})
    0.5
    """
    c = compare(Y_true, Y_pred, None, sample_weight, labels)
    return formulas.overlap(with_ancestors(c, LabelRules.read(parents)), formulas.RECALL, average)


def broken_rules(
    Y: Any,
    parents: Any = None,
    exclusive: Any = None,
    *,
    exactly_one: Any = None,
    none_label: Any = None,
    labels: Any = None,
) -> int:
    """Count how often the rows of `Y` break a rule.

    In each row, every missing parent of a label counts once, and so does every group with too
    many or too few labels, and every label beside one that means "none".

    Parameters
    ----------
    Y : 0/1 matrix of shape (n_rows, n_labels), or tag collections
        Predicted or annotated sets. A cell with NaN breaks no rule.
    parents, exclusive, exactly_one, none_label
        As in `ConstrainedClassifier`.
    labels : array of shape (n_labels,), default=None
        Names of the columns of a plain matrix, such as ``model.label_names_``.

    Examples
    --------
    >>> broken_rules([["cat"], ["cat", "dog", "pet"]], {"cat": "pet"}, [["cat", "dog"]])
    2
    """
    sets = read_labels(Y) if labels is None else with_names(read_labels(Y), labels)
    return count_broken(sets, LabelRules.read(parents, exclusive, exactly_one, none_label))


def count_broken(sets: Labels, rules: LabelRules) -> int:
    sets = _widened(sets, [name for names in rules.mentioned().values() for name in names])
    constraints = rules.in_columns(sets.space.names)
    return int(constraints.hierarchy.orphans(sets).nnz + constraints.broken_groups(sets).nnz)


def with_ancestors(c: Comparison, rules: LabelRules) -> Comparison:
    nodes = nodes_of(rules.parents)
    truth = _widened(c.truth, nodes)
    predicted = with_nodes(Labels(c.truth.space, c.predicted), nodes)
    hierarchy = Hierarchy.of(rules.parents, truth.space.names)
    truth = hierarchy.with_unknown_parents(truth, c.truth.shape[1])
    truth, sets = hierarchy.completed(truth), hierarchy.completed(predicted).on
    sets = sets if truth.missing is None else sets > truth.missing
    return Comparison(truth, sets, None, c.sample_weight)


def _widened(labels: Labels, nodes: list[Any]) -> Labels:
    """Add the nodes that lack a column, unless the rules are plainly for other columns."""
    wider = with_nodes(labels, nodes)
    shares_no_name = len(wider.space.names) == len(labels.space.names) + len(set(nodes))
    if nodes and shares_no_name and labels.space.form in ("matrix", "frame"):
        raise ValueError(
            f"The rules name {listed(nodes, 3)}, but the labels are "
            f"{listed(labels.space.names, 3)}. Pass labels=model.label_names_, or a frame."
        )
    return wider
