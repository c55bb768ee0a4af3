"""Prove the promises of skmlx train on rows that the model never sees, and show their cost."""

import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from skmlx._data.labels import Labels, marks
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, fit_model
from skmlx.cli._output import say, show_frame, show_label_report
from skmlx.cli._promises import interval_text, needs_review, promises_of, with_interval
from skmlx.decision import (
    SelectiveClassifier,
    TunedThresholdClassifier,
    constraints_of,
    rows_needed,
    what_would_do,
)
from skmlx.metrics import label_report, parse_scoring
from skmlx.model_selection import make_folds

# One part in four is held back, and less of a large file: these rows pin a rate down to 0.005.
_PARTS, _ENOUGH_ROWS = 4, 10_000


def asked_for(args: Namespace) -> dict[str, float]:
    """The promised levels by name, in the order in which they are proved."""
    levels = {name: vars(args)[f"min_{name}"] for name in ("precision", "recall", "accuracy")}
    return {name: level for name, level in levels.items() if level is not None}


def hold_back(data: TrainingSet, times: Any, args: Namespace) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to train on, and those to prove on: whole groups, and the latest if timed."""
    if data.labels.space.exclusive and asked_for(args).keys() != {"accuracy"}:
        raise ValueError("with three or more classes, only --min-accuracy can be promised.")
    n_parts = max(_PARTS, len(data) // (_ENOUGH_ROWS * len(asked_for(args))))
    if times is None:
        train, proof = make_folds(n_parts, data, args.seed)[0]
    else:
        is_late = times >= np.sort(times)[-max(1, len(times) // n_parts)]
        is_linked = is_late if data.groups is None else np.isin(data.groups, data.groups[is_late])
        train, proof = np.flatnonzero(~is_linked), np.flatnonzero(is_late)
    if len(train) == 0 or len(data) == 1:
        raise ValueError(
            "no rows can be held back to prove a promise on: there are too few, or with --time, "
            "they have the same time or every group goes on to the end."
        )
    return train, proof


def unseen_labels(learnt: Labels, proof: Labels, described: Any) -> np.ndarray:
    """Mark the labels whose names the model knows only because the held-back rows have them."""
    space = proof.space
    if space.is_classes or not space.named:
        return np.zeros(proof.model_columns().shape[1], bool)
    is_described = np.array([name in described for name in space.names.tolist()])
    return (learnt.counts()[0] == 0) & (proof.counts()[0] > 0) & ~is_described


def as_new_labels(rows: TrainingSet, is_unseen: np.ndarray) -> TrainingSet:
    """Rename the unseen labels, so that they are missed as the new tags of future rows will be."""
    if not is_unseen.any():
        return rows
    space = rows.labels.space
    names = space.names.astype(object)
    names[is_unseen] = [f"{name} (not in the training rows)" for name in names[is_unseen]]
    return replace(rows, labels=replace(rows.labels, space=replace(space, names=names)))


def with_promises(model: Any, proof: TrainingSet, n_rows: int, args: Namespace) -> Any:
    """Wrap a fitted model in the promises, or refuse one that the rows of `proof` cannot prove."""
    levels = asked_for(args)
    # Accuracy is that of the sets that the other promise gives, so it needs rows of its own.
    parts = [proof]
    if len(levels) > 1:
        parts = [proof.take(rows) for rows in make_folds(2, proof, args.seed)[0]]
    for (name, level), part in zip(levels.items(), parts, strict=True):
        kind: Any = SelectiveClassifier if name == "accuracy" else TunedThresholdClassifier
        model = kind(FrozenEstimator(model), **{f"min_{name}": level})
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* cannot be shown")  # it becomes an error
            warnings.filterwarnings("ignore", "Y holds .* that the model does not know")
            fit_model(model, part)
        if np.isfinite(model.provable_).any():
            growth = np.max(model.rows_needed_) / len(part)
            remedy = what_would_do(np.min(model.provable_), rows_needed(n_rows, growth))
            if name != "accuracy" and constraints_of(model) is not None:
                remedy += " Rules among the labels may be in the way: see --no-find-rules."
            raise ValueError(
                f"--min-{name} {level} cannot be proved on the {len(part):,} rows that were held "
                f"back for it, so nothing was saved. {remedy}"
            )
    return model


def show_promises(
    model: Any, plain: Any, proof: TrainingSet, is_unseen: np.ndarray, args: Namespace
) -> None:
    """Print the score of the saved `model`, its promises, and what they cost the `plain` one."""
    space, metric = proof.labels.space, parse_scoring(args.metric)
    saved, truth = FittedModel(model, space), proof.labels.model_columns()
    sets = marks(saved.sets(proof.X).multiply(~is_unseen))
    scores = None if metric.needs == "sets" else saved.scores(proof.X)
    if scores is not None:
        scores = np.where(is_unseen, scores.min(), scores)
    score, low, high = with_interval(metric, truth, sets, scores, proof.groups)
    rows = f"the {len(proof):,} {'latest ' if args.time else ''}rows held back"
    say(f"{args.metric} on {rows}: {score:.3f}{interval_text(low, high)}", "bold")
    for promise in promises_of(model):
        say(f"Promised, for new rows like them: {promise}.", "bold")
    say("The model has not learnt from those rows, as the proof would not hold for a new model.")
    say(f"Rows marked for review: {needs_review(model, proof.X).mean():.1%}.")
    if asked_for(args).keys() != {"accuracy"}:
        before = _figures(
            truth, marks(FittedModel(plain, space).sets(proof.X).multiply(~is_unseen))
        )
        cost = pd.DataFrame({"without the promise": before, "with it": _figures(truth, sets)})
        show_frame("What it costs", cost.reset_index(names="on those rows"))
    predicted = Labels(space, sets).named_columns()
    show_label_report(label_report(proof.labels, predicted), args.top)


def _figures(truth: Labels, sets: Any) -> dict[str, float]:
    truth = truth.independent()
    names = "precision_micro", "recall_micro", "f1_micro"
    figures = {name: parse_scoring(name).score(truth, sets, None, None) for name in names}
    rows = np.flatnonzero(np.diff(truth.on.indptr))
    recall = parse_scoring("recall_samples").score(truth[rows], sets[rows], None, None)
    return figures | {"recall of a row": recall, "labels in a row": sets.nnz / len(truth)}
