"""skmlx train"""

import math
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import pandas as pd
from rich.filesize import decimal
from scipy import stats
from sklearn.pipeline import Pipeline

import skmlx
from skmlx._data.training import TrainingSet, number_groups
from skmlx._estimator import fit_model
from skmlx._runtime.checks import check_option
from skmlx.auto import FEWEST_ROWS
from skmlx.cli._output import check_output, console, say, show_frame, show_label_report
from skmlx.cli._overview import show_overview
from skmlx.cli._reading import ignored_column, kept_columns, read_with_split_columns
from skmlx.cli._times import times_of
from skmlx.datasets import Dataset
from skmlx.metrics import parse_scoring
from skmlx.model_selection import RelatedRows, time_ordered_folds


def run(args: Namespace) -> None:
    check_output(args.out, args.overwrite, *args.files, *filter(None, [args.labels_file]))
    parse_scoring(args.metric)
    data = read_with_split_columns(args.files, args)
    related = show_overview(data, args)
    groups = (
        number_groups(ignored_column(data, args.groups), len(data.labels)) if args.groups else None
    )
    times = times_of(data, args.time, args) if args.time else None
    if args.strategy == "auto":
        model = _train_auto(data, related, groups, times, args)
    else:
        model = _train_strategy(data, related, groups, times, args)
    metadata = {"layout": data.layout and asdict(data.layout)}
    skmlx.save(model, args.out, metadata=metadata, overwrite=args.overwrite)
    say(f"Saved {args.out} ({decimal(args.out.stat().st_size)})")


def _train_auto(
    data: Dataset, related: RelatedRows, groups: Any, times: Any, args: Namespace
) -> Any:
    if args.base != "logistic":
        raise ValueError("--base chooses the base model of a --strategy, but none is named.")
    model = skmlx.AutoClassifier(
        args.metric,
        effort=args.effort,
        cv=None if times is None else time_ordered_folds(times, groups=related.joined_with(groups)),
        keep=kept_columns(data, args.keep),
        day_first=args.day_first,
        n_jobs=args.jobs,
        random_state=args.seed,
    )
    with console(stderr=True).status("Trying models", refresh_per_second=4):
        model.fit(data.X, data.labels, groups=groups)
    _show_score(args, model.best_score_, model.score_interval_)
    if not math.isnan(model.best_score_):
        show_frame("What was tried", model.leaderboard_.assign(score=lambda t: t["score"].abs()))
        show_label_report(model.label_report_, args.top)
    return model


def _train_strategy(
    data: Dataset, related: RelatedRows, groups: Any, times: Any, args: Namespace
) -> Pipeline:
    from skmlx.benchmark import build_strategy, compare, strategies  # slow to import

    check_option("--strategy", args.strategy, list(strategies("all")))
    entrant = strategies([args.strategy], base=args.base, n_jobs=args.jobs)
    shared = {
        "scoring": args.metric,
        "groups": groups,
        "keep": kept_columns(data, args.keep),
        "day_first": args.day_first,
        "random_state": args.seed,
    }
    labels = data.labels
    with console(stderr=True).status(f"Training {args.strategy}", refresh_per_second=4):
        pipeline = build_strategy(
            args.strategy, data.X, labels, base=args.base, n_jobs=args.jobs, **shared
        )
        # Step by step, since a pipeline would hand on the labels without their names.
        X = pipeline[0].fit_transform(data.X, labels)
        fit_model(pipeline[-1], TrainingSet(X, labels, groups=related.joined_with(groups)))
        scores = pd.Series([math.nan])
        if len(labels) - related.n_copies >= FEWEST_ROWS:
            folds = compare(entrant, data, time=times, **shared).to_frame(per_fold=True)
            scores = folds.loc[folds["strategy"] == args.strategy, args.metric]
    mean = scores.mean(skipna=False)
    radius = stats.t.ppf(0.975, len(scores) - 1) * scores.sem()
    highest = 1 if parse_scoring(args.metric).greater_is_better else math.inf
    _show_score(args, mean, (max(mean - radius, 0), min(mean + radius, highest)))
    return pipeline


def _show_score(args: Namespace, score: float, interval: tuple[float, float]) -> None:
    if math.isnan(score):
        say(f"No score: there are too few distinct rows to measure {args.metric}.", "bold")
        return
    low, high = sorted(map(abs, interval))  # scorers negate a loss
    name = f"Cross-validated {args.metric}" + (" on later rows" if args.time else "")
    spread = "" if math.isnan(low) else f" (95% interval {low:.3f} to {high:.3f})"
    say(f"{name}: {abs(score):.3f}{spread}", "bold")
