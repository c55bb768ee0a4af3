"""Too little memory, nowhere to write, Ctrl-C, and jobs within jobs."""

import _thread
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import skmlx
from skmlx.datasets import make_multilabel

UNDER_A_CAP = """
import resource, numpy as np, psutil, skmlx
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

many = sparse.eye_array(40, 10**6, format="csr")
neighbors = skmlx.MLkNN(2).fit(np.eye(40), many)
wide = sparse.eye_array(20_000, 50_000, format="csr")
distinct = np.arange(40_000)[:, None] >> np.arange(16) & 1
cap = psutil.Process().memory_info().vms + 2 * 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for request in [
    lambda: skmlx.BinaryRelevance(GaussianNB()).fit(wide, distinct[:20_000]),
    lambda: neighbors.predict_proba(np.ones((1000, 40))),
    lambda: skmlx.LabelPowerset().fit(distinct, distinct),
    lambda: skmlx.LinearClassifier().fit(wide, wide),
    lambda: skmlx.ClassifierChain().fit(wide, wide),
]:
    try:
        request()
    except MemoryError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_what_cannot_fit_is_refused_with_its_size_and_a_way_out():
    output = subprocess.check_output([sys.executable, "-c", UNDER_A_CAP])
    remedies = ["sparse input", "predict_top_k", "min_count", "LabelTree", "LabelTree"]
    for message, remedy in zip(output.decode().splitlines(), remedies, strict=True):
        assert "GB of memory" in message
        assert remedy in message


@pytest.mark.parametrize("model", [skmlx.MLkNN(), skmlx.LinearClassifier(n_jobs=2)], ids=str)
def test_ctrl_c_at_any_moment_is_a_keyboard_interrupt(model, request):
    X, Y = make_multilabel(8000, 9, 40, random_state=0)
    model.fit(X[:99], Y[:99])
    # A background job starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    for delay in range(1, 12):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.01 + delay / 150, _thread.interrupt_main).start()
            while True:
                model.fit(X, Y)


def test_the_package_works_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "skmlx"
    shutil.copytree(Path(skmlx.__file__).parent, package, ignore=shutil.ignore_patterns("__pyc*"))
    # A file in the way stops even the superuser, whom permissions would not.
    for source in list(package.rglob("__init__.py")):
        (source.parent / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": blocked, "XDG_CACHE_HOME": blocked, "PYTHONPATH": str(tmp_path)}
    code = (
        "import skmlx; X = Y = [[0, 1], [1, 0]];"
        "print(skmlx.__file__, skmlx.BinaryRelevance().fit(X, Y).score(X, Y))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=tmp_path)
    assert output.decode().split() == [str(package / "__init__.py"), "1.0"]
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("base", [None, LogisticRegression()], ids=str)
def test_nested_jobs_give_the_serial_result(base):
    X, Y = make_multilabel(200, n_labels=20, random_state=0)

    def scores(n_jobs):
        inner = skmlx.BinaryRelevance(base, n_jobs=n_jobs)
        model = skmlx.TunedThresholdClassifier(inner, n_jobs=n_jobs)
        return cross_val_score(model, X, Y, cv=2, n_jobs=n_jobs, error_score="raise")

    assert_array_equal(scores(2), scores(1))
