import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

from skmlx import BinaryRelevance, LinearClassifier
from skmlx.benchmark import Interrupted, Results, compare
from skmlx.benchmark._fingerprint import fingerprint
from tests.benchmark.models import Scripted, logged

RELEASED = Path(__file__).parents[1] / "persistence/stored/format1/results"


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(Results, "to_html", lambda self: (RELEASED / "report.html").read_text())


def test_results_load_again(data, tmp_path):
    entrants = {"a": BinaryRelevance(), "b": Scripted("raise"), "c": Scripted()}
    results = compare(entrants, data, cv=2, out=tmp_path, random_state=7)
    assert Results.load(tmp_path) == Results.load(tmp_path / "results.json") == results
    stored = json.loads((tmp_path / "results.json").read_text())
    assert (stored["format_version"], stored["settings"]["random_state"]) == (2, 7)
    assert stored["versions"]["pandas"] == pd.__version__
    table = pd.read_csv(tmp_path / "results.csv")
    pd.testing.assert_series_equal(table["f1_micro"], results.to_frame()["f1_micro"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": "skmlx-results", "format_version": 99}', "Upgrade"),
        ('{"format": "skmlx-res', "damaged"),
        ("[1]", "not a results file"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "results.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        Results.load(tmp_path)


def test_an_interrupted_run_resumes_and_redoes_a_damaged_cell(data, tmp_path):
    log, out = tmp_path / "log", tmp_path / "out"
    entrants = {"a": Scripted("interrupt", log, at=3)}
    with pytest.raises(KeyboardInterrupt):
        compare(entrants, data, out=out)
    resumed = compare(entrants, data, out=out)
    assert len(logged(log)) == 6  # five folds, and the fit that was interrupted
    whole = compare({"a": Scripted()}, data)
    assert [cell.scores for cell in resumed.cells] == [cell.scores for cell in whole.cells]
    next((out / "cells").iterdir()).write_text('{"data')
    assert compare(entrants, data, out=out).n_reused == 9


@pytest.mark.parametrize(
    "change", ["X", "Y", "cv", "random_state", "scoring", "preprocessor", "estimators"]
)
def test_a_changed_run_reuses_nothing_stale_and_overwrites_only_if_asked(data, tmp_path, change):
    first = {"estimators": {"a": LinearClassifier()}, "X": data.X, "Y": data.Y, "cv": 2}
    compare(**first, out=tmp_path)
    before = (tmp_path / "results.json").read_bytes()
    X, Y = data.X.copy(), data.Y.copy()
    X[100, 3] += 1e-3
    Y[100, 3] ^= 1
    changes = {"X": X, "Y": Y, "cv": 3, "random_state": 1, "scoring": "f1_macro"}
    changes |= {"preprocessor": None, "estimators": {"a": LinearClassifier(C=2)}}
    second = first | {change: changes[change]}
    with pytest.raises(FileExistsError, match="overwrite=True"):
        compare(**second, out=tmp_path)
    assert (tmp_path / "results.json").read_bytes() == before
    baseline_cells = 2 * (change == "estimators")
    assert compare(**second, out=tmp_path, overwrite=True).n_reused == baseline_cells


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_into_a_folder_of_the_first_release_loses_nothing(data, tmp_path):
    out = shutil.copytree(RELEASED, tmp_path / "out")
    before, cells = contents(out), contents(out / "cells")
    with pytest.raises(FileExistsError, match="library versions"):
        compare(["relevance"], data, cv=2, out=out)
    assert contents(out) == before
    assert compare(["relevance"], data, cv=2, out=out, overwrite=True).n_reused == 0
    assert cells.items() < contents(out / "cells").items()


def test_an_edit_of_an_imported_class_is_not_resumed(data, tmp_path, monkeypatch):
    compare({"a": Scripted()}, data, cv=2, out=tmp_path)
    monkeypatch.setattr(Scripted, "predict", lambda self, X: 1 - self.model_.predict(X))
    assert compare({"a": Scripted()}, data, cv=2, out=tmp_path, overwrite=True).n_reused == 2


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["results.csv", "results.json", "results.tex", "report.html"])
def test_a_file_of_the_users_is_never_overwritten(data, tmp_path, name, overwrite):
    results, out = compare(["relevance"], data, cv=2), tmp_path / "out"
    results.save(out)
    (out / name).write_text("mine")
    with pytest.raises(FileExistsError, match=f"{name} was not written by skmlx"):
        compare({"a": Scripted(path=tmp_path / "log")}, data, out=out, overwrite=overwrite)
    assert logged(tmp_path / "log") == []
    with pytest.raises(FileExistsError):
        results.save(out, overwrite)
    assert (out / name).read_text() == "mine"


def test_results_of_format_1_keep_their_errors_and_their_verdict(data, tmp_path):
    X, Y = data
    options = {"test": (X[150:], Y[150:]), "tune_thresholds": False}
    results = compare(["relevance"], X[:150], Y[:150], out=tmp_path, **options)
    content = json.loads((tmp_path / "results.json").read_text()) | {"format_version": 1}
    for cell in content["cells"]:
        cell["partial_scores"] = cell["partial_scores"]["f1_micro"]
        del cell["threshold"]
    (tmp_path / "results.json").write_text(json.dumps(content))
    old = Results.load(tmp_path)
    assert str(old.verdict()) == str(results.verdict())
    assert old.to_frame()["f1_micro_std"].equals(results.to_frame()["f1_micro_std"])
    assert "allows no test" in old.verdict(metric="f1_macro").detail
    assert "jackknife" in results.verdict(metric="f1_macro").method


def test_released_results_are_saved_again_whole(tmp_path):
    old = Results.load(RELEASED)
    old.save(tmp_path)
    assert Results.load(tmp_path) == old
    assert (tmp_path / "results.csv").read_text() == (RELEASED / "results.csv").read_text()


@pytest.mark.parametrize(("at", "n_folds"), [(1, 1), (2, 1), (4, 3)])
def test_ctrl_c_gives_the_folds_that_all_scored_strategies_finished(data, tmp_path, at, n_folds):
    entrants = {"a": LinearClassifier(), "b": Scripted("interrupt", tmp_path / "log", at=at)}
    with pytest.raises(Interrupted) as interruption:
        compare(entrants, data, out=tmp_path / "out")
    part = interruption.value.results.to_frame().set_index("strategy")
    whole = compare({"a": LinearClassifier()}, data).to_frame(per_fold=True)
    expected = whole.query("strategy == 'a'")["f1_micro"][:n_folds].mean()
    assert part.loc["a", "f1_micro"] == pytest.approx(expected)
    assert pd.isna(part.loc["b", "f1_micro"]) == (at == 1)
    assert f"interrupted after {n_folds}" in str(interruption.value)
    assert not (tmp_path / "out/results.json").exists()


def test_fingerprints_follow_the_users_code():
    def digest(source):
        namespace = {"__name__": "__main__"}
        exec(source, namespace)
        return fingerprint(FunctionTransformer(namespace["f"]))

    sources = [
        "f = lambda x: x + 1",
        "f = lambda x: x + 2",
        "k = 1\nf = lambda x: x + k",
        "k = 2\nf = lambda x: x + k",
        "k = [1]\nf = lambda x: [v + k[0] for v in x]",
        "k = [2]\nf = lambda x: [v + k[0] for v in x]",
        "f = (lambda k: lambda x: x + k)(1)",
        "f = (lambda k: lambda x: x + k)(2)",
        "class A:\n def __call__(self, x): return super().__repr__() + 'a'\nf = A()",
        "class A:\n def __call__(self, x): return super().__repr__() + 'b'\nf = A()",
        "class A:\n @staticmethod\n def g(): return 1\nf = A()",
        "class A:\n @staticmethod\n def g(): return 2\nf = A()",
    ]
    digests = list(map(digest, sources))
    assert len(set(digests)) == len(sources)
    assert digests == list(map(digest, sources))


def test_fingerprints_are_alike_in_every_process():
    program = """
from sklearn.feature_extraction.text import CountVectorizer
from skmlx.benchmark._fingerprint import fingerprint
print(fingerprint(CountVectorizer(stop_words={"a", "b", "c"}, tokenizer=lambda s: s.split())))
"""

    def run(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-c", program], env=environment)

    assert run("1") == run("2")
