"""The default model on raw text, beside fastText and skmlx 0.1.0, and the command line's costs.

``python -m benchmarks.shipping [models] [start] [large] [plot] [SET...] [ROWS]``. A ratio is the
peer's figure over ours, or a limit over ours, so more is better. ROWS is the size of the large
file, and ``plot`` redraws the README's chart.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from sklearn.metrics import f1_score, precision_recall_curve

from benchmarks._auto_timing import tagger
from benchmarks._data import label_names, prepared
from benchmarks._measure import print_table, run_peer
from benchmarks._titles import write_titles

SETS = ["stackoverflow", "cooking", "goemotions", "reuters"]
PARTS = ["models", "start", "large"]
SKMLX = [sys.executable, "-m", "skmlx"]
IMPORTS = [sys.executable, "-c", "import sklearn.linear_model, pandas"]
CHART = Path(__file__).parents[1] / "docs" / "images" / "accuracy.png"
MEMORY_CAP = 8 * 10**9


def measure_models(name):
    texts, Y, test_texts, Y_test = prepared(name, raw=True)
    data = {"texts": texts, "Y": Y, "test_texts": test_texts}
    named = data | {"names": label_names(name)}
    results = {
        "fastText": run_peer("fasttext", "tagger", **data),
        "0.1.0": run_peer("released", "tagger", **named),
        "normal": tagger(**named),
        "normal, no names": tagger(**data, names=None),
        "fast": tagger(**named, effort="fast"),
    }
    for result in results.values():
        if "sets" in result:
            result["f1"] = f1_score(Y_test, result["sets"], average="micro")
        else:
            result["f1"] = best_f1(Y_test, result["proba"])
    return results


def best_f1(Y, proba):
    """Micro-F1 at the threshold that is best on these very rows, which flatters the model."""
    precision, recall, _ = precision_recall_curve(Y.ravel(), proba.ravel())
    return np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12))


def draw(results):
    markers = {
        "fastText": ("fastText", "s", "#8a8f98"),
        "0.1.0": ("skmlx 0.1.0", "^", "#E69F00"),
        "fast": ('AutoClassifier(effort="fast")', "D", "#009E73"),
        "normal": ("AutoClassifier()", "o", "#0072B2"),
    }
    figure, panels = pyplot.subplots(
        1, len(results), figsize=(10, 3), layout="constrained", squeeze=False
    )
    for ax, (name, of_set) in zip(panels[0], results.items(), strict=True):
        for model, (title, marker, colour) in markers.items():
            ax.plot(of_set[model]["fit"], of_set[model]["f1"], marker, color=colour, label=title)
        ax.set(title=name, xlabel="fit time, s")
        ax.margins(0.12)
        ax.set_xlim(left=0)
        ax.spines[["top", "right"]].set_visible(False)
    panels[0, 0].set_ylabel("micro-F1")
    handles = panels[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=len(markers), frameon=False)
    figure.savefig(CHART, dpi=100)


def models(names, plot):
    results = {name: measure_models(name) for name in names}
    if plot:
        draw(results)
    print_table(
        {
            "set": name,
            "model": model,
            "fit, s": result["fit"],
            "file, MB": result["size"] / 1e6,
            "one row, ms": result["row"] * 1e3,
            "batch, ms": f"{result['batch'] * 1e3:.0f}",
            "micro-F1": f"{result['f1']:.4f}",
        }
        for name, of_set in results.items()
        for model, result in of_set.items()
    )
    print("AutoClassifier(). Targets: fit 3, one row 20, batch 5, file 2, F1 gain -0.003, mean 0\n")
    gains = {name: each["normal"]["f1"] - each["0.1.0"]["f1"] for name, each in results.items()}
    print_table(
        {
            "set": name,
            "fit, 0.1.0 ratio": each["0.1.0"]["fit"] / each["normal"]["fit"],
            "one row, 0.1.0 ratio": each["0.1.0"]["row"] / each["normal"]["row"],
            "batch, 0.1.0 ratio": each["0.1.0"]["batch"] / each["normal"]["batch"],
            "file, fastText ratio": each["fastText"]["size"] / each["normal"]["size"],
            "F1 gain on 0.1.0": f"{gains[name]:+.4f}",
            "without names": f"{each['normal, no names']['f1'] - each['0.1.0']['f1']:+.4f}",
        }
        for name, each in results.items()
    )
    print(f"Mean F1 gain: {np.mean(list(gains.values())):+.4f}\n")
    print('effort="fast". Targets: fit 1, file 1, F1 gain 0\n')
    print_table(
        {
            "set": name,
            "fit, fastText ratio": each["fastText"]["fit"] / each["fast"]["fit"],
            "file, fastText ratio": each["fastText"]["size"] / each["fast"]["size"],
            "F1 gain on fastText": f"{each['fast']['f1'] - each['fastText']['f1']:+.4f}",
        }
        for name, each in results.items()
    )


def run(*command, cache=None, cap=None):
    """Return the seconds, the peak memory in bytes and the standard error of a command."""
    settings = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    settings.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    limit = partial(resource.setrlimit, resource.RLIMIT_AS, (cap, cap)) if cap else None
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    begun = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), env=settings, preexec_fn=limit, **pipes
    ) as child:
        errors = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed:\n{errors}")
    return time.perf_counter() - begun, usage.ru_maxrss * 1024, errors


def training(folder, n_rows):
    """Write a file of titles, and return the command that trains on it."""
    path = folder / f"{n_rows}.csv"
    write_titles(path, n_rows)
    options = ["--labels", "tags", "--jobs", 2, "--out", folder / "model.skmlx", "--overwrite"]
    return [*SKMLX, "train", path, *options]


def start(folder):
    train = training(folder, 24_000)
    write_titles(folder / "one.csv", 1)
    predict = [*SKMLX, "predict", folder / "model.skmlx", folder / "one.csv"]
    run(*train)
    imports, ours = np.min([(run(*IMPORTS)[0], run(*predict)[0]) for _ in range(7)], axis=0)
    timed = {"command": "predict one row", "s": ours, "imports alone, s": imports}
    print_table([timed | {"limit of 1.2 times the imports, ratio": 1.2 * imports / ours}])
    rows = []
    for name, command in {"predict": predict, "train": training(folder, 1000)}.items():
        first, _, errors = run(*command, cache=folder / name)
        rows.append(
            {
                "first run": name,
                "s": first,
                "second run, s": run(*command, cache=folder / name)[0],
                "kernels compiled": len(list((folder / name).rglob("*.nbc"))),
                "says so": "yes" if "compiling" in errors else "no",
                "limit of 10 s, ratio": 10 / first,
            }
        )
    print_table(rows)


def large(folder, n_rows):
    run(*training(folder, n_rows // 100))  # compiles
    tenth, whole = (run(*training(folder, size), cap=MEMORY_CAP) for size in (n_rows // 10, n_rows))
    print_table(
        [
            {
                "train under an 8 GB cap": f"{n_rows:,} titles",
                "s": f"{whole[0]:.0f}",
                "a tenth, s": f"{tenth[0]:.1f}",
                "peak memory, GB": whole[1] / 1e9,
                "lines of progress": sum(line.startswith("[") for line in whole[2].splitlines()),
                "limit of 12 times a tenth, ratio": 12 * tenth[0] / whole[0],
            }
        ]
    )


def main(arguments):
    names = [word for word in arguments if word not in [*PARTS, "plot"] and not word.isdigit()]
    parts = [word for word in arguments if word in PARTS] or (["models"] if names else PARTS)
    if "models" in parts:
        models(names or SETS, "plot" in arguments)
    with tempfile.TemporaryDirectory() as folder:
        if "start" in parts:
            start(Path(folder))
        if "large" in parts:
            large(Path(folder), int(next(filter(str.isdigit, arguments), 2_000_000)))


if __name__ == "__main__":
    main(sys.argv[1:])
