"""skmlx benchmark"""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from joblib import parallel_config

from skmlx._runtime.display import shown
from skmlx.benchmark import OUTPUTS, Interrupted, compare, strategies
from skmlx.cli._output import check_output, console, say
from skmlx.cli._reading import ignored_column, kept_columns, read_data, read_with_split_columns
from skmlx.cli._text import text_options
from skmlx.cli._times import times_of
from skmlx.datasets import Dataset, make_multilabel


def run(args: Namespace) -> int:
    _check(args)
    spread = args.jobs is not None or args.scheduler
    names = args.strategies
    if names is None and (args.pretrained or args.descriptions):
        names = [*strategies(), "label-text"]
    entrants = strategies(names, base=args.base, peers=args.peers, n_jobs=None if spread else -1)
    paths = dict(zip(_names(args.files), args.files, strict=True))
    data = {name: read_with_split_columns(path, args) for name, path in paths.items()}
    tests = zip(data, args.test, strict=False)
    test = {name: read_data(path, args, like=data[name], ignore=None) for name, path in tests}
    groups = {name: ignored_column(data[name], args.groups) for name in data if args.groups}
    time = {name: times_of(data[name], args.time, args) for name in data if args.time}
    text = text_options(data.values(), args)
    with _cluster(args.scheduler), _showing_part():
        results = compare(
            entrants,
            data or {"generated": make_multilabel(2000, random_state=args.seed)},
            cv=args.cv or 5,
            test=test,
            groups=groups,
            time=time,
            keep=_kept(data, args.keep),
            day_first=args.day_first,
            scoring=args.metric,
            tune_thresholds="auto" if args.tune_thresholds is None else args.tune_thresholds,
            timeout=args.timeout,
            n_jobs=args.jobs,
            out=args.out,
            overwrite=args.overwrite,
            random_state=args.seed,
            verbose=True,
            **text,
        )
    console().print(results)
    if results.n_reused:
        say(f"Reused {results.n_reused} of {len(results.cells)} cells from an earlier run.")
    say(f"Report: {args.out / 'report.html'}" if args.out else "Add --out DIR for a full report.")
    return int(all(cell.error for cell in results.cells if cell.strategy in entrants))


def _check(args: Namespace) -> None:
    if args.test and len(args.test) != len(args.files):
        raise ValueError(
            f"there are {len(args.files)} data files and {len(args.test)} test files. "
            "Give one --test for each FILE, in the same order."
        )
    if args.test and (args.cv or args.groups or args.time):
        raise ValueError("--cv, --groups and --time shape folds, and with --test there are none.")
    if not args.files and (args.labels or args.groups or args.time or args.keep):
        raise ValueError("--labels, --groups, --time and --keep need a FILE, but none is given.")
    if not args.files and (args.pretrained or args.descriptions):
        raise ValueError("--pretrained and --descriptions need a FILE of text, but none is given.")
    inputs = [*args.files, *args.test, *filter(None, [args.descriptions, args.labels_file])]
    for name in OUTPUTS if args.out else ():
        if (args.out / name).is_file():
            check_output(args.out / name, True, *inputs)
    if len({path.resolve() for path in args.files}) < len(args.files):
        raise ValueError("a FILE is given twice, so it would count twice in the verdict.")


def _kept(data: dict[str, Dataset], keep: str | None) -> dict[str, list[Any]]:
    """The columns of --keep that each data set has: by name, or in a matrix by position."""
    for column in keep.split(",") if keep else []:
        if not any(column.strip() in each.feature_names for each in data.values()):
            raise ValueError(f"--keep names {shown(column)}, but no FILE has such a feature.")
    kept = {name: kept_columns(each, keep, strict=False) for name, each in data.items()}
    return {name: columns for name, columns in kept.items() if columns}


@contextmanager
def _showing_part() -> Iterator[None]:
    try:
        yield
    except Interrupted as interruption:
        console().print(interruption.results)
        raise


def _names(paths: list[Path]) -> list[str]:
    short = [path.name.partition(".")[0] or path.name for path in paths]
    return short if len(set(short)) == len(short) else list(map(str, paths))


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs Dask: pip install 'skmlx[dask]'.") from None
    with Client(address), parallel_config(backend="dask"):
        yield
