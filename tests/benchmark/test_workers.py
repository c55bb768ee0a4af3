import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from joblib import parallel_config
from sklearn import config_context, get_config
from sklearn.ensemble import ExtraTreesClassifier

from skmlx import BinaryRelevance
from skmlx.benchmark import compare, strategies
from skmlx.datasets import make_multilabel
from tests.benchmark.models import Scripted, logged


def scores(results):
    return [(cell.strategy, cell.fold, cell.error, cell.scores) for cell in results.cells]


def wait_for(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def pids(path):
    return [int(line.split()[0]) for line in logged(path)]


def test_two_jobs_give_the_results_of_one_and_survive_a_crash(data, tmp_path):
    class Local(ExtraTreesClassifier):
        def fit(self, X, y):
            print("noise on standard output")
            return super().fit(X, y)

    entrants = strategies("chain") | {"local": Local(5), "logged": Scripted(path=tmp_path / "log")}
    spread = compare(
        entrants | {"crash": Scripted("crash", tmp_path / "c", 3)}, data, cv=3, n_jobs=2
    )
    assert all(map(is_gone, pids(tmp_path / "log")))
    assert spread.to_frame()["error"].iloc[-1].startswith("crashed: its process ended with code 3")
    assert [s for s in scores(spread) if s[0] != "crash"] == scores(compare(entrants, data, cv=3))


def test_a_timeout_ends_the_process_and_the_rest_go_on(data, tmp_path):
    results = compare({"slow": Scripted("hang", tmp_path / "log")}, data, timeout=2)
    outcome = results.to_frame().set_index("strategy")
    assert outcome.loc["slow", "error"] == "timed out: one fold took more than 2 s"
    assert outcome.loc["baseline", "f1_micro"] > 0
    (pid,) = pids(tmp_path / "log")
    assert is_gone(pid)


def test_a_killed_run_leaves_no_worker_and_resumes(data, tmp_path):
    program = """
import sys
from skmlx.benchmark import compare
from skmlx.datasets import make_multilabel
from tests.benchmark.models import Scripted
data = make_multilabel(240, 12, 5, random_state=0)
compare({"a": Scripted("wait", sys.argv[1], at=3)}, data, timeout=600, out=sys.argv[2])
"""
    log, out = str(tmp_path / "log"), tmp_path / "out"
    with subprocess.Popen([sys.executable, "-c", program, log, out]) as process:
        try:
            wait_for(lambda: len(logged(log)) == 3)
        finally:
            process.kill()
    wait_for(lambda: is_gone(pids(log)[-1]))
    (tmp_path / "log.go").touch()
    compare({"a": Scripted("wait", log, at=3)}, data, out=out)
    assert len(logged(log)) == 6  # five folds, and the fit that was killed


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
def test_ctrl_c_ends_busy_workers_quietly(tmp_path):
    program = """
import signal, sys
from skmlx.benchmark import compare
from skmlx.datasets import make_multilabel
from tests.benchmark.models import Scripted
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
try:
    compare({"a": Scripted("hang", sys.argv[1])}, make_multilabel(100, random_state=0), n_jobs=2)
except KeyboardInterrupt:
    sys.exit(130)
"""
    log = tmp_path / "log"
    command = [sys.executable, "-c", program, log]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            wait_for(lambda: len(logged(log)) == 2)
            os.killpg(process.pid, signal.SIGINT)
            assert process.communicate(timeout=120)[1] == b""
        finally:
            process.kill()
    assert process.returncode == 130
    assert all(map(is_gone, pids(log)))


def test_workers_know_the_configuration_and_a_model_that_cannot_be_sent_is_a_row(data):
    class Configured(Scripted):
        def fit(self, X, y):
            assert get_config()["working_memory"] == 7
            return super().fit(X, y)

    class Locked(Scripted):
        lock = threading.Lock()

    with config_context(working_memory=7):
        results = compare({"a": Configured(), "b": Locked()}, data, cv=2, timeout=600)
    (error,) = results.to_frame()["error"].dropna()
    assert error.startswith("failed: it cannot run in a worker process (TypeError: cannot pickle")


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_label_blocks_on_a_cluster_give_the_model_of_one_process(client):
    X, Y = make_multilabel(300, 200, 70, sparse=True, random_state=0)
    with parallel_config(backend="dask"):
        spread = BinaryRelevance(n_jobs=-1).fit(X, Y)
    np.testing.assert_array_equal(spread.coef_, BinaryRelevance().fit(X, Y).coef_)


def test_label_blocks_survive_the_death_of_a_worker(client, data, tmp_path):
    base = Scripted("crash once", tmp_path / "log", at=2)
    with parallel_config(backend="dask"):
        spread = BinaryRelevance(base, n_jobs=-1).fit(*data)
    assert len(logged(tmp_path / "log")) > 5
    expected = BinaryRelevance(Scripted()).fit(*data).predict(data.X)
    np.testing.assert_array_equal(spread.predict(data.X), expected)
    client.wait_for_workers(2)


def test_a_cluster_gives_the_results_of_one_process_though_a_worker_is_killed(
    client, data, tmp_path
):
    log = tmp_path / "log"
    entrants = strategies("chain") | {"waiting": Scripted("wait", log, at=2)}

    def kill_the_busy_worker():
        try:
            wait_for(lambda: len(logged(log)) >= 2)
            worker = psutil.Process(pids(log)[-1]).parent()
            assert worker.pid in [nanny.pid for nanny in client.cluster.workers.values()]
            worker.kill()
            wait_for(lambda: is_gone(worker.pid))
        finally:
            (tmp_path / "log.go").touch()

    with ThreadPoolExecutor() as threads, parallel_config(backend="dask"):
        killing = threads.submit(kill_the_busy_worker)
        spread = compare(entrants, data, cv=4)
        killing.result()
    assert spread.to_frame()["error"].dropna().tolist() == []
    assert len(logged(log)) > 4
    assert scores(spread) == scores(compare(entrants, data, cv=4))
