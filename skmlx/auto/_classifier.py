"""The classifier that chooses for you."""

from contextlib import AbstractContextManager
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from skmlx._data.features import Features, Matrix
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import fit_model, label_scores, unwrap
from skmlx._meta import fresh_copy
from skmlx._runtime.checks import Seed, check_option, make_rng
from skmlx.auto._blending import blend_weights, mixture, run_trials
from skmlx.auto._decisions import Judge
from skmlx.auto._portfolio import EFFORTS, choose_candidates, needs_tree
from skmlx.base import MultilabelClassifier
from skmlx.decision import CalibratedClassifier, fit_calibration
from skmlx.metrics import find_metric, label_report
from skmlx.model_selection import Split, make_folds
from skmlx.preprocessing import FeatureEncoder

# Every candidate keeps this many held-out scores at most.
_MAX_HELD_OUT_CELLS = 20_000_000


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

    takes_missing_labels = True
    takes_raw_features = True
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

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
        X, labels, sample_weight = data.X, data.labels, data.weight
        groups = data.groups
        check_option("effort", self.effort, EFFORTS)
        if find_metric(self.scoring).needs_propensity:
            raise ValueError(f"scoring={self.scoring!r} needs propensities; drop the 'ps_'.")
        encoder = FeatureEncoder()
        with _plain_arrays():
            X = encoder.fit_transform(X)
            if sample_weight is not None:
                rows = np.flatnonzero(sample_weight)
                X, labels, sample_weight = X[rows], labels[rows], sample_weight[rows]
                groups = None if groups is None else np.asarray(groups)[rows]
            model = self._search(X, labels, sample_weight, groups)
        self.best_estimator_ = Pipeline([("features", encoder), ("model", model)])

    def _search(self, X: Matrix, labels: Labels, weight: np.ndarray | None, groups: Any) -> Any:
        seed = int(make_rng(self.random_state).integers(2**31))
        folds = self._folds(X, labels, groups, seed)
        rows = np.concatenate([test for _, test in folds])
        candidates = choose_candidates(X, labels, EFFORTS[self.effort], len(folds) + 1, seed)
        params: dict[str, Any] = {} if weight is None else {"sample_weight": weight}
        whole_sets = find_metric(self.scoring) is find_metric("subset_accuracy")
        trials = run_trials(candidates, X, labels, folds, params, whole_sets, self.n_jobs)

        # With a limit on a row's labels, a tree need not score them all.
        is_tree = needs_tree(X, labels)
        most_labels = max(1, int(np.diff(labels.on.indptr).max())) if is_tree else None
        judge = Judge(
            self.scoring, labels[rows], None if weight is None else weight[rows], most_labels
        )
        scores = [
            judge.decide(proba, thorough=False).score if sets is None else judge.score(sets, proba)
            for proba, sets in trials
        ]
        weights = blend_weights(trials, judge.truth, judge.weight)
        proba: Any = sum(
            np.float32(share) * trial.proba
            for share, trial in zip(weights, trials, strict=True)
            if share
        )
        model = fresh_copy(mixture(candidates, weights), n_jobs=self.n_jobs)
        held_out = {}
        if not is_tree:
            held_out = {"held_out": (rows, proba)}
            model = CalibratedClassifier(model, random_state=seed)
            proba = fit_calibration(proba, judge.truth, judge.weight, from_margins=False)[0](proba)
        rule, sets, self.best_score_ = judge.decide(proba)
        model = rule.set_params(estimator=model)
        board = [("blend", self.best_score_, np.nan)] if len(trials) > 1 else []

        joint = [at for at, trial in enumerate(trials) if trial.sets is not None]
        if joint and scores[best := max(joint, key=scores.__getitem__)] > self.best_score_:
            weights, (proba, sets), held_out = np.eye(len(trials))[best], trials[best], {}
            model, self.best_score_ = mixture(candidates, weights), scores[best]

        board += zip([c.name for c in candidates], scores, weights.tolist(), strict=True)
        report = label_report(*judge.named(sets, proba), sample_weight=judge.weight)
        self.tables_ = {"leaderboard": board, "labels": {c: report[c].to_numpy() for c in report}}
        return fit_model(model, X, labels, weight, **held_out)

    def _folds(self, X: Matrix, labels: Labels, groups: Any, seed: int) -> list[Split]:
        """As many of the folds as it takes to score enough rows."""
        effort = EFFORTS[self.effort]
        folds = make_folds(effort.n_folds, X, labels, groups, seed)
        most_rows = 1 + _MAX_HELD_OUT_CELLS // labels.shape[1]
        n_folds = -(-min(effort.enough_rows, most_rows) // len(folds[0][1]))
        rng = make_rng(seed)
        return [
            (train, np.sort(rng.permutation(test)[:most_rows])) for train, test in folds[:n_folds]
        ]

    def _check_features(self, X: Features) -> Features:
        return X

    def _probabilities(self, X: Features) -> np.ndarray:
        with _plain_arrays():
            return label_scores(self.best_estimator_, X)[:, -self.label_space_.n_columns :]

    def _sets(self, X: Features) -> Any:
        with _plain_arrays():
            model, X = unwrap(self.best_estimator_, X)
            return model._sets(X)

    def _top_k(self, X: Features, k: int) -> tuple[np.ndarray, np.ndarray]:
        with _plain_arrays():
            model, X = unwrap(self.best_estimator_, X)
            return model.predict_top_k(X, k)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
