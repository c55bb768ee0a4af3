"""The order of a chain's labels, and what each link may see."""

from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import Features, is_text
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import Links
from skmlx._runtime.checks import check_option
from skmlx._runtime.memory import check_memory


def check_chainable(X: Features, n_labels: int, n_chains: int = 1) -> None:
    if is_text(X):
        raise ValueError(
            "X is raw text, to which a chain cannot append label columns. Vectorise before the "
            "chain, as in make_pipeline(TfidfVectorizer(), ClassifierChain())."
        )
    check_memory(
        16 * n_chains * n_labels**2,
        f"Linking each of {n_labels:,} labels to all before it",
        "Use LabelTreeClassifier, or chains within groups of labels (LabelPartitionClassifier).",
    )


def chain_order(order: Any, data: TrainingSet, rng: np.random.Generator) -> np.ndarray:
    """Return the columns of the labels in the order in which they are predicted."""
    labels, n_columns = data.labels, data.labels.shape[1]
    if order is None or labels.space.is_classes:
        return np.arange(n_columns)
    if isinstance(order, str):
        check_option("order", order, ["random", "frequency", "dependence"])
        if order == "random":
            return rng.permutation(n_columns)
        if order == "frequency":
            return np.argsort(-labels.prior(data.weight), kind="stable")
        return _by_dependence(labels, data.row_counts)
    position = {name: at for at, name in enumerate(labels.space.names.tolist())}
    listed = list(order) if np.ndim(order) == 1 else []
    columns = [position.get(item, -1) if isinstance(item, str) else item for item in listed]
    if sorted(columns) != list(range(n_columns)):
        raise ValueError(
            f"order must list each of the {n_columns} labels once, by position or by name, "
            f"but it is {order!r}."
        )
    return np.array(columns, dtype=np.intp)


def _by_dependence(labels: Labels, weight: np.ndarray) -> np.ndarray:
    """Start with the label that says most about the rest; go on with the best explained one."""
    on = labels.on.astype(np.float64)
    together = (on.T @ (sparse.diags_array(weight / weight.sum()) @ on)).toarray()
    share = together.diagonal()
    covariance = together - np.outer(share, share)
    variance = np.maximum(share * (1 - share), 1e-12)
    dependence = covariance**2 / np.outer(variance, variance)
    np.fill_diagonal(dependence, 0)
    order, explained = [int(dependence.sum(axis=1).argmax())], np.zeros(len(share))
    while len(order) < len(share):
        explained += dependence[order[-1]]
        explained[order[-1]] = -np.inf
        order.append(int(explained.argmax()))
    return np.array(order)


def link_values(data: TrainingSet) -> sparse.csr_array:
    """The labels as features, with its prior wherever a label is not annotated."""
    values, missing = data.labels.on.astype(np.float64), data.labels.missing
    if missing is None:
        return values
    return sparse.csr_array(values + missing.multiply(data.labels.prior(data.weight)))


def chain_links(values: sparse.csr_array, orders: np.ndarray, sources: np.ndarray) -> Links:
    """Let each label of each chain see the `values` of the labels before it."""
    steps = np.argsort(orders, axis=1)
    visible = np.hstack([step[sources, None] < step for step in steps])
    return Links(values[:, sources], visible, sources)
