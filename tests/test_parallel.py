import os

import pytest
from joblib import parallel_config
from sklearn import config_context, get_config

from skmlx._runtime.parallel import run_tasks


def test_threads_keep_the_order_and_scikit_learns_settings():
    def task(item):
        return item, get_config()["working_memory"]

    with config_context(working_memory=7):
        results = list(run_tasks(task, range(9), n_jobs=2, on="threads"))
    assert results == [(item, 7) for item in range(9)]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_what_a_thread_raises_reaches_the_caller(error):
    def task(item):
        raise error(item)

    with pytest.raises(error, match="0"):
        list(run_tasks(task, range(4), n_jobs=2, on="threads"))


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky", "multiprocessing"])
@pytest.mark.parametrize("on", ["threads", "processes"])
def test_every_joblib_backend_runs_the_tasks(backend, on):
    with parallel_config(backend=backend):
        results = run_tasks(pow, range(4), 2, n_jobs=2, on=on)
        assert [next(results), *results] == [0, 1, 4, 9]


@pytest.mark.parametrize(("on", "is_here"), [("threads", False), ("local threads", True)])
def test_a_chosen_backend_takes_all_but_local_tasks(on, is_here):
    with parallel_config(backend="loky"):
        places = run_tasks(lambda _: os.getpid(), range(2), n_jobs=2, on=on)
        assert {place == os.getpid() for place in places} == {is_here}
