"""skmlx train"""

import math
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.filesize import decimal
from scipy import stats
from sklearn.pipeline import Pipeline

import skmlx
from skmlx._data.training import TrainingSet, number_groups
from skmlx._estimator import fit_model
from skmlx._runtime.checks import check_option
from skmlx._runtime.progress import step
from skmlx.auto import FEWEST_ROWS
from skmlx.cli._output import check_output, say, show_frame, show_label_report
from skmlx.cli._overview import show_overview
from skmlx.cli._promises import interval_text
from skmlx.cli._reading import ignored_column, kept_columns, read_with_split_columns
from skmlx.cli._rules import rule_parameters, show_rules, with_rules
from skmlx.cli._text import suggest_pretrained, text_options
from skmlx.cli._times import times_of
from skmlx.cli._train_promises import (
    as_new_labels,
    asked_for,
    hold_back,
    show_promises,
    unseen_labels,
    with_promises,
)
from skmlx.cli._trained_rows import fingerprint
from skmlx.datasets import Dataset
from skmlx.metrics import parse_scoring
from skmlx.model_selection import time_ordered_folds

Options = dict[str, Any]

_BLEND = (
    '"blend" is the saved model: the models that have a weight, be it only one, with calibration '
    "and final thresholds. The other scores precede both, so they differ from it."
)


def run(args: Namespace) -> None:
    others = [args.labels_file, args.descriptions, args.parents]
    check_output(args.out, args.overwrite, *args.files, *map(Path, filter(None, others)))
    parse_scoring(args.metric)
    if args.min_precision and args.min_recall:
        raise ValueError("give --min-precision or --min-recall: one threshold keeps one promise.")
    data = read_with_split_columns(args.files, args)
    roles, related = show_overview(data, args)
    options = {
        "scoring": args.metric,
        "keep": kept_columns(data, args.keep),
        "day_first": args.day_first,
        "random_state": args.seed,
        **text_options([data], args),
    }
    groups = (
        number_groups(ignored_column(data, args.groups), len(data.labels)) if args.groups else None
    )
    times = times_of(data, args.time, args) if args.time else None
    rows = TrainingSet(data.X, data.labels, groups=related.joined_with(groups))
    if asked_for(args):
        model = _train_with_promises(data, rows, times, options, args)
    elif args.strategy == "auto":
        model = _fit_auto(data, rows, times, options, args)
        _show_auto(model, args)
    else:
        model = _fit_strategy(data, rows, options, args)
        if len(rows) - related.n_copies >= FEWEST_ROWS:
            _score_strategy(data, groups, times, options, args)
        else:
            _show_score(args, math.nan, (math.nan, math.nan))
    metadata = {"layout": data.layout and asdict(data.layout), "training_rows": fingerprint(data)}
    with step("Saving the model"):
        skmlx.save(model, args.out, metadata=metadata, overwrite=args.overwrite)
    say(f"Saved {args.out} ({decimal(args.out.stat().st_size)})")
    suggest_pretrained(roles, len(rows), args)


def _train_with_promises(
    data: Dataset, rows: TrainingSet, times: Any, options: Options, args: Namespace
) -> Any:
    train, held_back = hold_back(rows, times, args)
    if args.strategy == "auto":
        plain = _fit_auto(
            data, rows.take(train), None if times is None else times[train], options, args
        )
    else:
        plain = _fit_strategy(data, rows.take(train), options, args)
    with step("Proving the promise"):
        proof = rows.take(held_back)
        described = options.get("descriptions") or {}
        is_unseen = unseen_labels(rows.labels[train], proof.labels, described)
        model = with_promises(plain, as_new_labels(proof, is_unseen), len(rows), args)
    show_promises(model, plain, proof, is_unseen, args)
    if args.strategy == "auto":
        show_rules(plain.rules_, args.top)
    return model


def _fit_auto(
    data: Dataset, rows: TrainingSet, times: Any, options: Options, args: Namespace
) -> Any:
    if args.base != "logistic":
        raise ValueError("--base chooses the base model of a --strategy, but none is named.")
    model = skmlx.AutoClassifier(
        effort=args.effort,
        cv=None if times is None else time_ordered_folds(times, groups=rows.groups),
        find_rules=args.find_rules,
        n_jobs=args.jobs,
        **rule_parameters(data, args),
        **options,
    )
    with step("Training"):
        return fit_model(model, rows)


def _show_auto(model: Any, args: Namespace) -> None:
    _show_score(args, model.best_score_, model.score_interval_)
    if not math.isnan(model.best_score_):
        show_frame("What was tried", model.leaderboard_.assign(score=lambda t: t["score"].abs()))
        if len(model.leaderboard_) > 1:
            say(_BLEND)
        show_label_report(model.label_report_, args.top)
    show_rules(model.rules_, args.top)


def _fit_strategy(data: Dataset, rows: TrainingSet, options: Options, args: Namespace) -> Any:
    from skmlx.benchmark import build_strategy, strategies  # slow to import

    check_option("--strategy", args.strategy, list(strategies("all")))
    options = options | {"base": args.base, "n_jobs": args.jobs, "groups": rows.groups}
    with step(f"Training {args.strategy}"):
        model = build_strategy(args.strategy, rows.X, rows.labels, **options)
        if not isinstance(model, Pipeline):
            return fit_model(with_rules(model, data, args), rows)
        encoder, (name, last) = model[0], model.steps[-1]
        # Step by step, since a pipeline would hand on the labels without their names.
        encoded = rows.with_features(encoder.fit_transform(rows.X, rows.labels))
        return model.set_params(**{name: fit_model(with_rules(last, data, args), encoded)})


def _score_strategy(
    data: Dataset, groups: Any, times: Any, options: Options, args: Namespace
) -> None:
    from skmlx.benchmark import compare, strategies

    entrant = strategies([args.strategy], base=args.base, n_jobs=args.jobs)
    with step(f"Scoring {args.strategy}"):
        results = compare(entrant, data, time=times, groups=groups, **options)
    folds = results.to_frame(per_fold=True)
    scores = folds.loc[folds["strategy"] == args.strategy, args.metric]
    mean = scores.mean(skipna=False)
    radius = stats.t.ppf(0.975, len(scores) - 1) * scores.sem()
    highest = 1 if parse_scoring(args.metric).greater_is_better else math.inf
    _show_score(args, mean, (max(mean - radius, 0), min(mean + radius, highest)))
    if rule_parameters(data, args):
        say("That score is without the label rules, which the saved model keeps.")


def _show_score(args: Namespace, score: float, interval: tuple[float, float]) -> None:
    if math.isnan(score):
        say(f"No score: there are too few distinct rows to measure {args.metric}.", "bold")
        return
    low, high = sorted(map(abs, interval))  # scorers negate a loss
    name = f"Cross-validated {args.metric}" + (" on later rows" if args.time else "")
    say(f"{name}: {abs(score):.3f}{interval_text(low, high)}", "bold")
