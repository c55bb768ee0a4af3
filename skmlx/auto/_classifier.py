"""The classifier that chooses for you."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from skmlx._data.features import Features, as_rows
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    FittedModel,
    fit_model,
    unwrap,
)
from skmlx._runtime.checks import Seed, check_option, make_rng
from skmlx.auto._portfolio import EFFORTS
from skmlx.auto._search import Search
from skmlx.base import MultilabelClassifier
from skmlx.metrics import parse_scoring
from skmlx.preprocessing import FeatureEncoder


def _plain_arrays() -> AbstractContextManager[None]:
    """The parts are ours to wire, whatever routing or output the user has configured."""
    return config_context(enable_metadata_routing=False, transform_output="default")


class AutoClassifier(MultilabelClassifier):
    """Try several models, blend those that help, calibrate, and tune the decision for a metric.

    `X` may be numbers, a sparse matrix, raw text or a mixed frame. The shape of the data decides
    what is tried: logistic regression in several forms, output codes, extra trees, kernel
    models, neighbours, chains and a label powerset, or a label tree if labels are very many.
    ``fit(X, Y, groups=...)`` keeps rows that share a group in one fold.

    Parameters
    ----------
    scoring : str, default="f1_micro"
        A name from `skmlx.metrics.get_scorer_names`, such as "f1_macro", "f1_samples",
        "subset_accuracy", "hamming_loss" or "precision_at_3" (which predicts three labels).
    effort : {"fast", "normal", "best"}, default="normal"
        How much to try: "fast" keeps to linear models, and "best" may take fifteen times as
        long as "normal".
    n_jobs : int, default=-1
        Threads; -1 means all cores.
    random_state : int, default=None
        Seed for the folds and the models.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    best_estimator_ : Pipeline
        The fitted result, built of public parts.
    best_score_ : float
        Its out-of-fold score, negated for a loss. It is a little optimistic, since the blend and
        the thresholds were chosen on the same rows.
    leaderboard_ : DataFrame
        Each model's out-of-fold score and its weight in the result, best first.
    label_report_ : DataFrame
        `skmlx.metrics.label_report` of the out-of-fold predictions.

    Examples
    --------
    >>> from skmlx import AutoClassifier
    >>> texts = ["sort a list in python", "join two tables in sql", "run sql from python"] * 10
    >>> tags = [["python"], ["sql"], ["python", "sql"]] * 10
    >>> model = AutoClassifier(effort="fast", random_state=0).fit(texts, tags)
    >>> model.predict(["join tables"]).tolist()
    [[0, 1]]
    """

    best_estimator_: Pipeline
    best_score_: float
    tables_: dict[str, Any]

    takes_missing_labels = True
    takes_raw_features = True

    def __init__(
        self,
        scoring: str = "f1_micro",
        *,
        effort: Literal["fast", "normal", "best"] = "normal",
        n_jobs: int | None = -1,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.scoring = scoring
        self.effort = effort
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    @property
    def leaderboard_(self) -> pd.DataFrame:
        board = pd.DataFrame(self.tables_["leaderboard"], columns=["model", "score", "weight"])
        return board.sort_values("score", ascending=False, kind="stable", ignore_index=True)

    @property
    def label_report_(self) -> pd.DataFrame:
        return pd.DataFrame(self.tables_["labels"], pd.Index(self.label_names_, name="label"))

    def _fit(self, data: TrainingSet) -> None:
        check_option("effort", self.effort, EFFORTS)
        metric, encoder = parse_scoring(self.scoring), FeatureEncoder()
        seed = int(make_rng(self.random_state).integers(2**31))
        data = data.counted()
        with _plain_arrays():
            data = data.with_features(encoder.fit_transform(data.X))
            search = Search.run(data, metric, EFFORTS[self.effort], seed, self.n_jobs)
            best = search.best()
            model = fit_model(best.model, replace(data, params=best.fit_params))
        self.best_estimator_ = Pipeline([("features", encoder), ("model", model)])
        self.best_score_ = best.score
        self.tables_ = {"leaderboard": search.leaderboard(best), "labels": search.label_table(best)}

    def _check_rows(self, X: Features, reset: bool) -> Features:
        X = as_rows(X)
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            return X  # the encoder finds its columns by name
        return super()._check_rows(X, reset)

    def _check_features(self, X: Features) -> Features:
        return X

    def _probabilities(self, X: Features) -> np.ndarray:
        with _plain_arrays():
            return FittedModel(self.best_estimator_, self.label_space_).scores(X)

    def _sets(self, X: Features) -> Any:
        with _plain_arrays():
            model, X = unwrap(self.best_estimator_, X)
            return model._sets(X)

    def _top_k(self, X: Features, k: int) -> tuple[np.ndarray, np.ndarray]:
        with _plain_arrays():
            return FittedModel(self.best_estimator_, self.label_space_).top_k(X, k)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
