"""The classifier that chooses for you."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from skmlx._data.constraints import Constraints, LabelRules
from skmlx._data.features import Features, as_rows
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    FittedModel,
    fit_model,
    unwrap,
)
from skmlx._runtime.checks import Seed, check_option, make_rng
from skmlx._runtime.display import listed
from skmlx._runtime.progress import step
from skmlx.auto._decisions import as_classifier, untuned_rule
from skmlx.auto._estimate import Estimate, estimate, no_estimate
from skmlx.auto._portfolio import EFFORTS, Portfolio, needs_tree
from skmlx.auto._search import Search, rows_to_score, search_folds
from skmlx.auto._structure import Structure
from skmlx.auto._table import Table, encode_as_table, needs_table
from skmlx.auto._text import Text
from skmlx.base import MultilabelClassifier
from skmlx.decision import allowed_top_k
from skmlx.metrics import Metric, parse_scoring
from skmlx.model_selection import RelatedRows, make_folds
from skmlx.preprocessing import ColumnRole, FeatureEncoder, clone_sharing
from skmlx.structure import checked_constraints, rule_table
from skmlx.text import LabelTextClassifier, label_texts, learn_stack, with_described_labels

# Fewer distinct rows can neither choose between models nor score one.
FEWEST_ROWS = 30
# With fewer, a stack that reads the labels' names would not even tag its own rows.
_FEWEST_FOR_NAMES = 10
_TEXT_BATCH_ROWS = 1024

Board = list[tuple[str, float, float]]


def _plain_arrays() -> AbstractContextManager[None]:
    """The parts are ours to wire, whatever routing or output the user has configured."""
    settings = get_config()
    if settings["transform_output"] == "default" and not settings["enable_metadata_routing"]:
        return nullcontext()  # config_context would add a twentieth to the time of one row
    return config_context(enable_metadata_routing=False, transform_output="default")


def _check_has_negatives(labels: Labels) -> None:
    """Refuse a label of which only examples were collected, since every row would get it."""
    if labels.missing is None:
        return
    on, off = labels.counts()
    is_annotated = np.diff(labels.missing.indptr) < labels.shape[1]
    is_positive_only = (off == 0) & (on > 0)
    if off.any():  # where other labels have zeros, one that is mostly annotated is just always on
        is_positive_only &= on < is_annotated.sum() / 2
    if is_positive_only.any():
        raise ValueError(
            "These labels are on in some rows, not annotated in others, and off in none, so they "
            f"would be predicted for every row: {listed(labels.space.names[is_positive_only])}. "
            "Put 0 in rows that do not have them, or leave them out."
        )


class AutoClassifier(MultilabelClassifier):
    """Try several models, blend those that help, calibrate, and tune the decision for a metric.

    `X` may be numbers, a sparse matrix, raw text or a mixed frame. The shape of the data decides
    what is tried: logistic regression in several forms, boosted trees, a randomised forest,
    kernel models, output codes, neighbours, chains and a label powerset, or a label tree if
    labels are very many.
    Identifiers and copies of the labels are set aside. Rows that share a group or a repeating
    identifier, and copies of a row, stay in one fold.

    Parameters
    ----------
    scoring : str, default="f1_micro"
        A name from `skmlx.metrics.get_scorer_names`, such as "f1_macro", "f1_samples",
        "subset_accuracy", "hamming_loss" or "precision_at_3" (which predicts three labels).
    effort : {"fast", "normal", "best"}, default="normal"
        How much to try: "fast" keeps to linear models, and "best" may take forty times as
        long as "normal".
    cv : int, splitter or list of (train, test), default=None
        The folds on which models are chosen and scored. None leaves their number to `effort`.
        For rows that arise over time, pass `skmlx.model_selection.time_ordered_folds`.
    keep, day_first : default=None
        As in `FeatureEncoder`: columns to use even if they look like identifiers or copies of
        the labels, and how to read a date such as 01/02/2026.
    parents, exclusive, exactly_one, none_label : default=None
        Rules that no prediction breaks, as in `ConstrainedClassifier`.
    find_rules : bool, default=True
        Whether to keep also the rules that hold in every training row, if chance does not
        explain them.
    pretrained : bool, str, path or object, default=None
        A model as in `TextEmbedder`, or True for the default one, which is downloaded once. Its
        vectors of the texts and of the labels' names help most with few rows.
    descriptions : dict or list of str, default=None
        What labels mean, as in `LabelTextClassifier`. A described label needs no training row.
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
        Its cross-validated score, negated for a loss, from rows that had no part in choosing the
        blend, the calibration or the thresholds. A macro average allows for the unseen labels that
        1,000 new rows will hold. NaN with fewer than 30 distinct rows.
    score_interval_ : (float, float)
        A 95% confidence interval of that score.
    roles_ : list of ColumnRole
        What each column was taken for, and why.
    leaderboard_ : DataFrame
        Each model's out-of-fold score and its weight in the result, best first.
    rules_ : DataFrame
        The rules that were given or found, one in a row.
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
    score_interval_: tuple[float, float]
    tables_: dict[str, Any]
    given_rules_: LabelRules = LabelRules()
    found_rules_: LabelRules = LabelRules()
    constraints_: Constraints | None = None
    ranking_constraints_: Constraints | None = None

    takes_missing_labels = True
    takes_raw_features = True

    def __init__(
        self,
        scoring: str = "f1_micro",
        *,
        effort: Literal["fast", "normal", "best"] = "normal",
        cv: Any = None,
        keep: list[str] | None = None,
        day_first: bool | None = None,
        pretrained: Any = None,
        descriptions: Any = None,
        parents: Any = None,
        exclusive: Any = None,
        exactly_one: Any = None,
        none_label: Any = None,
        find_rules: bool = True,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.scoring = scoring
        self.effort = effort
        self.cv = cv
        self.keep = keep
        self.day_first = day_first
        self.pretrained = pretrained
        self.descriptions = descriptions
        self.parents = parents
        self.exclusive = exclusive
        self.exactly_one = exactly_one
        self.none_label = none_label
        self.find_rules = find_rules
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

    @property
    def roles_(self) -> list[ColumnRole]:
        return self.best_estimator_[0].roles_

    @property
    def rules_(self) -> pd.DataFrame:
        return rule_table(self.given_rules_, self.found_rules_)

    def label_constraints(self) -> Constraints | None:
        return self.constraints_

    def check_state(self) -> None:
        for constraints in filter(None, [self.constraints_, self.ranking_constraints_]):
            constraints.check(self.label_space_.n_columns)

    def with_own_labels(self, labels: Labels) -> Labels:
        return with_described_labels(labels, self.descriptions)

    def labels_without_rows(self) -> np.ndarray | None:
        return self.best_estimator_[-1].labels_without_rows()

    def _fit(self, data: TrainingSet) -> None:
        check_option("effort", self.effort, EFFORTS)
        metric, seed = parse_scoring(self.scoring), int(make_rng(self.random_state).integers(2**31))
        check_option("find_rules", self.find_rules, [True, False])
        _check_has_negatives(data.labels)
        given = LabelRules.read(self.parents, self.exclusive, self.exactly_one, self.none_label)
        if (constraints := checked_constraints(given, data.labels)) is not None:
            data = replace(data, labels=constraints.hierarchy.completed(data.labels))
        if self.cv is None or isinstance(self.cv, Integral):  # other folds may name positions
            data = data.counted()
        encoder = FeatureEncoder(
            keep=self.keep,
            day_first=self.day_first,
            densify=True,
            pretrained=self.pretrained,
            n_jobs=self.n_jobs,
        )
        texts = label_texts(data.labels.space, self.descriptions)
        with _plain_arrays():
            X = encoder.fit_transform(data.X, data.labels, phrases=texts.phrases)
            encoded, text = data.with_features(X), Text.of(encoder, X, data.labels, texts)
            related = RelatedRows.of(data.X, data.labels, encoder.roles_, self.keep)
            encoded = replace(encoded, groups=related.joined_with(data.groups))
            structure = Structure.of(given, encoded, related, metric, self.find_rules)
            if len(data) - related.n_copies < FEWEST_ROWS:
                model, board, result = self._fit_untuned(encoded, metric, seed, structure, text)
            else:
                table = None
                if self._tries_trees(encoded) and needs_table(encoder):
                    encoder, table, matrix = encode_as_table(data, encoder)
                    encoded = encoded.with_features(matrix)
                model, board, result = self._search(encoded, table, metric, seed, structure, text)
        self.best_estimator_ = Pipeline([("features", encoder), ("model", model)])
        self.best_score_, self.score_interval_ = result.score, result.interval
        self.tables_ = {"leaderboard": board, "labels": result.label_table}
        self.given_rules_, self.found_rules_ = given, structure.found
        self.constraints_ = structure.for_thresholds()
        self.ranking_constraints_ = structure.for_ranking()

    def _tries_trees(self, data: TrainingSet) -> bool:
        return EFFORTS[self.effort].n_trees > 0 and not needs_tree(data.X, data.labels)

    def _search(
        self,
        data: TrainingSet,
        table: Table | None,
        metric: Metric,
        seed: int,
        structure: Structure,
        text: Text | None,
    ) -> tuple[Any, Board, Estimate]:
        effort = EFFORTS[self.effort]
        enough_rows = rows_to_score(data, effort, metric, text)
        folds = search_folds(self.cv, data, effort.n_folds, enough_rows, seed)
        search = Search.run(data, table, folds, metric, effort, seed, self.n_jobs, structure, text)
        with step("Choosing the blend and the thresholds"):
            choice, result = search.best(), estimate(search, seed)
        names = [candidate.name for candidate in search.candidates]
        scores = map(search.score, search.trials)
        board = list(zip(names, scores, choice.weights.tolist(), strict=True))
        if len(board) > 1:
            board.insert(0, ("blend", result.held_out_score, np.nan))
        model, params = search.model(choice, seed, self.n_jobs)
        if table is not None:
            data = data.with_features(table.frame)
        with step("Fitting the final model"):
            return fit_model(model, replace(data, params=params)), board, result

    def _fit_untuned(
        self, data: TrainingSet, metric: Metric, seed: int, structure: Structure, text: Text | None
    ) -> tuple[Any, Board, Estimate]:
        warnings.warn(
            f"With fewer than {FEWEST_ROWS} distinct rows, no score can be given and nothing can "
            "be tuned, so the model is a plain linear one. Label more rows.",
            stacklevel=4,
        )
        portfolio = Portfolio(data.X, None, data.labels, EFFORTS["fast"], seed)
        first, params = portfolio.choose(1)[0], {}
        model, asked_for = first.model, [self.pretrained, self.descriptions]
        is_asked_for = any(each is not None for each in asked_for)
        has_names = text is not None and text.evidence is not None
        if text is not None and (is_asked_for or (has_names and len(data) >= _FEWEST_FOR_NAMES)):
            folds = make_folds(5, data, seed)
            params = {"stack": learn_stack(model, data, data, folds, text.evidence, None)}
            model = LabelTextClassifier(model)
        model = structure.around(model, structure.constraints)
        model = as_classifier(untuned_rule(data.labels, metric), metric, model)
        fitted = fit_model(model, replace(data, params=params))
        return fitted, [(first.name, np.nan, 1.0)], no_estimate(data.labels, data.weight)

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

    def _sets_and_scores(self, X: Features) -> tuple[Any, np.ndarray]:
        with _plain_arrays():
            model, X = unwrap(self.best_estimator_, X)
            return model._sets_and_scores(X)

    def _batch_rows(self) -> int:
        # A model of text takes a batch on one thread, so a few thousand rows must make several.
        has_text = getattr(self.best_estimator_.steps[0][1], "text_encoders_", None)
        return min(super()._batch_rows(), _TEXT_BATCH_ROWS) if has_text else super()._batch_rows()

    def _top_k(self, X: Features, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self.ranking_constraints_ is not None:
            return allowed_top_k(self.ranking_constraints_, self._named_scores(X), k)
        if self.constraints_ is not None:
            return super()._top_k(X, k)
        with _plain_arrays():
            return FittedModel(self.best_estimator_, self.label_space_).top_k(X, k)

    def __sklearn_clone__(self) -> Self:
        return clone_sharing(self, "pretrained", BaseEstimator.__sklearn_clone__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
