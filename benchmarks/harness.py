"""Time `skmlx benchmark` end to end, and the share of it that is the harness's own.

python -m benchmarks.harness [commands] [stackoverflow] [predict] [overhead]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks._data import DATA, prepared
from benchmarks._measure import best_time, print_table
from skmlx.benchmark import Results, compare, strategies

YEAST = DATA / "yeast" / "yeast-train.arff.gz"
STACK_OVERFLOW = DATA / "stackoverflow" / "so_titles.csv.gz"


def skmlx(*arguments):
    """Run a command in a new process; return its seconds and peak memory in MB (on Linux)."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "skmlx", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def commands():
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            "--help": ["--help"],
            "benchmark": ["benchmark"],
            "benchmark yeast": ["benchmark", YEAST],
            "benchmark yeast --out": ["benchmark", YEAST, "--out", folder],
        }
        print_table([{"command": name, "seconds": skmlx(*run)[0]} for name, run in runs.items()])


def stackoverflow():
    with tempfile.TemporaryDirectory() as folder:
        options = ["--labels", "tags", "--jobs", 2, "--out", folder]
        seconds, _ = skmlx("benchmark", STACK_OVERFLOW, *options)
        print(Results.load(folder))
    print_table([{"command": "benchmark Stack Overflow --jobs 2", "seconds": seconds}])


def overhead():
    """Folds, scoring, model sizes and bookkeeping, on features that are already prepared."""
    rows = []
    for name, names in [("yeast", None), ("yeast", "relevance"), ("bibtex", None)]:
        X, Y, _, _ = prepared(name)
        entrants = strategies(names, n_jobs=-1)
        compare(entrants, X[:200], Y[:200], cv=2, preprocessor=None)
        seconds, results = best_time(lambda: compare(entrants, X, Y, preprocessor=None))  # noqa: B023
        work = sum(cell.seconds for cell in results.cells)
        row = {"set": name, "strategies": names or "default", "fit and predict, s": work}
        rows.append(row | {"harness, s": seconds - work, "share": f"{seconds / work - 1:.1%}"})
    print_table(rows)


def predict():
    """Memory must not grow with the length of the file."""
    posts, rows = pd.read_csv(STACK_OVERFLOW), []
    with tempfile.TemporaryDirectory() as folder:
        file, model = Path(folder, "posts.csv"), Path(folder, "model")
        posts[:5000].to_csv(file, index=False)
        skmlx("train", file, "--labels", "tags", "--effort", "fast", "--out", model)
        for copies in (1, 10):
            pd.concat([posts] * copies).to_csv(file, index=False)
            seconds, memory = skmlx("predict", model, file)
            rows.append({"rows": copies * len(posts), "seconds": seconds, "MB": round(memory)})
    print_table(rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, stackoverflow, predict, overhead)}
    for name in sys.argv[1:] or parts:
        parts[name]()
