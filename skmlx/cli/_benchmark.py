"""skmlx benchmark"""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from joblib import parallel_config

from skmlx.benchmark import compare, strategies
from skmlx.cli._output import console, say
from skmlx.cli._reading import ignored_column, read_data, with_ignored
from skmlx.datasets import make_multilabel


def run(args: Namespace) -> int:
    _check(args)
    spread = args.jobs is not None or args.scheduler
    entrants = strategies(
        args.strategies, base=args.base, peers=args.peers, n_jobs=None if spread else -1
    )
    paths = dict(zip(_names(args.files), args.files, strict=True))
    ignore = with_ignored(args, args.groups)
    data = {name: read_data(path, args, ignore=ignore) for name, path in paths.items()}
    tests = zip(data, args.test, strict=False)
    test = {name: read_data(path, args, like=data[name], ignore=None) for name, path in tests}
    groups = {name: ignored_column(data[name], args.groups) for name in data if args.groups}
    with _cluster(args.scheduler):
        results = compare(
            entrants,
            data or {"generated": make_multilabel(2000, random_state=args.seed)},
            cv=args.cv or 5,
            test=test,
            groups=groups,
            scoring=args.metric,
            tune_thresholds=args.tune_thresholds,
            timeout=args.timeout,
            n_jobs=args.jobs,
            out=args.out,
            overwrite=args.overwrite,
            random_state=args.seed,
            verbose=True,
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
    if args.test and (args.cv or args.groups):
        raise ValueError("--cv and --groups shape folds, and with --test there are none.")
    if not args.files and (args.labels or args.groups):
        raise ValueError("--labels and --groups name columns of a FILE, but none is given.")
    if len({path.resolve() for path in args.files}) < len(args.files):
        raise ValueError("a FILE is given twice, so it would count twice in the verdict.")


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
