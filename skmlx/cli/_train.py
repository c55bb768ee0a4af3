"""skmlx train"""

import math
from argparse import Namespace
from dataclasses import asdict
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
from skmlx.cli._times import times_of
from skmlx.cli._train_promises import asked_for, hold_back, show_promises, with_promises
from skmlx.datasets import Dataset
from skmlx.metrics import parse_scoring
from skmlx.model_selection import time_ordered_folds


def run(args: Namespace) -> None:
    check_output(args.out, args.overwrite, *args.files, *filter(None, [args.labels_file]))
    parse_scoring(args.metric)
    if args.min_precision and args.min_recall:
        raise ValueError("give --min-precision or --min-recall: one threshold keeps one promise.")
    data = read_with_split_columns(args.files, args)
    related = show_overview(data, args)
    groups = (
        number_groups(ignored_column(data, args.groups), len(data.labels)) if args.groups else None
    )
    times = times_of(data, args.time, args) if args.time else None
    rows = TrainingSet(data.X, data.labels, groups=related.joined_with(groups))
    if asked_for(args):
        model = _train_with_promises(data, rows, times, args)
    elif args.strategy == "auto":
        model = _fit_auto(data, rows, times, args)
        _show_auto(model, args)
    else:
        model = _fit_strategy(data, rows, args)
        if len(rows) - related.n_copies >= FEWEST_ROWS:
            _score_strategy(data, groups, times, args)
        else:
            _show_score(args, math.nan, (math.nan, math.nan))
    metadata = {"layout": data.layout and asdict(data.layout)}
    with step("Saving the model"):
        skmlx.save(model, args.out, metadata=metadata, overwrite=args.overwrite)
    say(f"Saved {args.out} ({decimal(args.out.stat().st_size)})")


def _train_with_promises(data: Dataset, rows: TrainingSet, times: Any, args: Namespace) -> Any:
    train, held_back = hold_back(rows, times, args)
    if args.strategy == "auto":
        plain = _fit_auto(data, rows.take(train), None if times is None else times[train], args)
    else:
        plain = _fit_strategy(data, rows.take(train), args)
    with step("Proving the promise"):
        proof = rows.take(held_back)
        model = with_promises(plain, proof, len(rows), args)
    show_promises(model, plain, proof, args)
    return model


def _fit_auto(data: Dataset, rows: TrainingSet, times: Any, args: Namespace) -> Any:
    if args.base != "logistic":
        raise ValueError("--base chooses the base model of a --strategy, but none is named.")
    model = skmlx.AutoClassifier(
        args.metric,
        effort=args.effort,
        cv=None if times is None else time_ordered_folds(times, groups=rows.groups),
        keep=kept_columns(data, args.keep),
        day_first=args.day_first,
        n_jobs=args.jobs,
        random_state=args.seed,
    )
    with step("Training"):
        return fit_model(model, rows)


def _show_auto(model: Any, args: Namespace) -> None:
    _show_score(args, model.best_score_, model.score_interval_)
    if not math.isnan(model.best_score_):
        show_frame("What was tried", model.leaderboard_.assign(score=lambda t: t["score"].abs()))
        show_label_report(model.label_report_, args.top)


def _strategy_options(data: Dataset, args: Namespace) -> dict[str, Any]:
    return {
        "scoring": args.metric,
        "keep": kept_columns(data, args.keep),
        "day_first": args.day_first,
        "random_state": args.seed,
    }


def _fit_strategy(data: Dataset, rows: TrainingSet, args: Namespace) -> Pipeline:
    from skmlx.benchmark import build_strategy, strategies  # slow to import

    check_option("--strategy", args.strategy, list(strategies("all")))
    options = _strategy_options(data, args) | {"base": args.base, "n_jobs": args.jobs}
    with step(f"Training {args.strategy}"):
        pipeline = build_strategy(args.strategy, rows.X, rows.labels, groups=rows.groups, **options)
        # Step by step, since a pipeline would hand on the labels without their names.
        fit_model(pipeline[-1], rows.with_features(pipeline[0].fit_transform(rows.X, rows.labels)))
    return pipeline


def _score_strategy(data: Dataset, groups: Any, times: Any, args: Namespace) -> None:
    from skmlx.benchmark import compare, strategies

    entrant = strategies([args.strategy], base=args.base, n_jobs=args.jobs)
    with step(f"Scoring {args.strategy}"):
        results = compare(entrant, data, time=times, groups=groups, **_strategy_options(data, args))
    folds = results.to_frame(per_fold=True)
    scores = folds.loc[folds["strategy"] == args.strategy, args.metric]
    mean = scores.mean(skipna=False)
    radius = stats.t.ppf(0.975, len(scores) - 1) * scores.sem()
    highest = 1 if parse_scoring(args.metric).greater_is_better else math.inf
    _show_score(args, mean, (max(mean - radius, 0), min(mean + radius, highest)))


def _show_score(args: Namespace, score: float, interval: tuple[float, float]) -> None:
    if math.isnan(score):
        say(f"No score: there are too few distinct rows to measure {args.metric}.", "bold")
        return
    low, high = sorted(map(abs, interval))  # scorers negate a loss
    name = f"Cross-validated {args.metric}" + (" on later rows" if args.time else "")
    say(f"{name}: {abs(score):.3f}{interval_text(low, high)}", "bold")
