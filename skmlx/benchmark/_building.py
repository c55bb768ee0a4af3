"""Turn an entrant into the estimator that is fitted, in a comparison or after it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from skmlx._data.training import TrainingSet
from skmlx._estimator import final_estimator
from skmlx._meta import fresh_copy
from skmlx._runtime.options import option
from skmlx.benchmark._columns import table_roles
from skmlx.benchmark._data import read_pair
from skmlx.benchmark._rule import Trial, better_threshold, with_threshold
from skmlx.benchmark._splitting import grouped_rows
from skmlx.benchmark._strategies import Strategy, strategies
from skmlx.metrics import parse_scoring
from skmlx.preprocessing import FeatureEncoder, make_embedder


def build_strategy(
    name: str,
    X: Any,
    Y: Any,
    *,
    base: str = "logistic",
    scoring: str = "f1_micro",
    groups: Any = None,
    keep: Any = None,
    day_first: bool | None = None,
    pretrained: Any = None,
    descriptions: Any = None,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Any:
    """Return the unfitted estimator that `compare` would fit to these training rows.

    It takes raw features, and has the better of the strategy's own rule and a tuned threshold.
    As that is chosen on these rows, score the estimator on others.

    Parameters
    ----------
    name : str
        One of the names of `strategies`.
    X, Y : features and target
        The training rows, in any form that `compare` takes.
    base, n_jobs
        As in `strategies`.
    scoring, groups, keep, day_first, pretrained, descriptions, random_state
        As in `compare`.

    Returns
    -------
    estimator
        A pipeline of a ``FeatureEncoder`` and the strategy; "auto" and "label-text" need none.

    Examples
    --------
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(300, random_state=0)
    >>> build_strategy("chain", X, Y).fit(X, Y).predict(X).shape
    (300, 12)
    """
    strategy = strategies([name], base=base, n_jobs=n_jobs)[name]
    if remedy := strategy.missing_extra():
        raise ImportError(f"The strategy {name!r} cannot run: {remedy}")
    metric, columns = parse_scoring(scoring), {"keep": keep, "day_first": day_first}
    columns |= text_options([strategy], pretrained, descriptions)
    X, labels = read_pair((X, Y), "The data")
    rows, _ = grouped_rows(X, labels, groups, table_roles(X, labels, keep), keep)
    encoder = None
    if strategy.reads_table or not strategy.takes_raw_features:
        encoder = (
            strategy.table_encoder(columns) if strategy.reads_table else shared_encoder(columns)
        )
        encoded = fresh_copy(encoder).fit_transform(rows.X, labels)
        rows = TrainingSet(encoded, labels.model_columns(), groups=rows.groups)
    model = final_estimator(seeded_model(strategy, rows, metric.name, columns, random_state))
    if metric.needs == "sets" and name != "auto":
        model = with_threshold(model, better_threshold(model, Trial.of(rows, random_state), metric))
    return model if encoder is None else make_pipeline(encoder, model)


def text_options(entrants: Iterable[Any], pretrained: Any, descriptions: Any) -> dict[str, Any]:
    """Those of the two that are given. A model that cannot be had is refused before any work."""
    readers = [each for each in entrants if isinstance(each, Strategy) and each.reads_descriptions]
    if descriptions is not None and not readers:
        raise ValueError(
            f"Only the strategies label-text and auto read {option('descriptions')}. Name one of "
            "them, or leave it out."
        )
    if (embedder := make_embedder(pretrained)) is not None:
        embedder.fit()
    given = {"pretrained": pretrained, "descriptions": descriptions}
    return {name: value for name, value in given.items() if value is not None}


def shared_encoder(columns: dict[str, Any]) -> FeatureEncoder:
    options = {name: value for name, value in columns.items() if name != "descriptions"}
    # Text becomes a sparse matrix, which scikit-learn's transform_output="pandas" refuses.
    return FeatureEncoder(**options, densify=True).set_output(transform="default")


def seeded_model(
    entrant: Any, train: TrainingSet, scoring: str, columns: dict[str, Any], seed: int
) -> Any:
    """Return a new estimator, whose unset seeds follow from `seed`."""
    if isinstance(entrant, Strategy):
        entrant = entrant.build(train.X, train.labels.named_columns(), scoring, **columns)
    model = fresh_copy(entrant)
    if model.get_params(deep=False).get("random_state", 0) is None:
        model.set_params(random_state=seed)
    return fresh_copy(model, np.random.default_rng(seed))
