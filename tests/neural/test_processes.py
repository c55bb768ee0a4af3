"""Storing a model, and what a new process imports and prints."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import skops.io
from sklearn.base import clone

from skmlx import NeuralTextClassifier
from tests.neural.networks import convolution, small

keras = pytest.importorskip("keras")


def run(script, *arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TF_")} | variables
    command = [sys.executable, "-c", script, *arguments]
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


@pytest.fixture
def fitted(data, tmp_path):
    X, Y = data
    callbacks = [
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: None),
    ]
    objects = {"optimizer": keras.optimizers.SGD(0.1), "metrics": [keras.metrics.AUC()]}
    images, texts = np.tile(X, 6).reshape(-1, 6, 6, 1), [f"w{int(x * 2)}" for x in X[:, 0]]
    text = NeuralTextClassifier((4,), encoder="cnn", epochs=1, random_state=0)
    return [
        (small(callbacks=callbacks, **objects).fit(X, Y), X),
        (small(network=convolution).partial_fit(images, Y), images),
        (text.fit(texts, Y), texts),
    ]


def test_stored_models_predict_and_train_in_a_silent_new_process(fitted, data, tmp_path):
    cases = [(model, X, model.predict_proba(X)) for model, X in fitted]
    assert all(model.model_ for model, _ in fitted)
    (tmp_path / "cases").write_bytes(pickle.dumps((cases, data[1])))
    script = """if True:
        import pickle, sys, numpy as np
        from sklearn.base import clone
        cases, Y = pickle.load(open(sys.argv[1], "rb"))
        for index, (model, X, expected) in enumerate(cases):
            np.testing.assert_array_equal(model.predict_proba(X), expected)
            assert ("tensorflow" in sys.modules) == (index > 0)
        model, X, expected = cases[0]
        np.testing.assert_array_equal(clone(model).fit(X, Y).predict_proba(X), expected)
        for size in range(1, 8):
            clone(model).set_params(hidden_layer_sizes=size, metrics=None).fit(X, Y)
    """
    result = run(script, tmp_path / "cases")
    assert (result.stdout, result.stderr, result.returncode) == ("", "", 0)


def test_skops_stores_models_as_plain_data(fitted):
    for model, X in fitted:
        stored = skops.io.dumps(model)
        types = skops.io.get_untrusted_types(data=stored)
        assert all(name.startswith(("skmlx.", "tests.")) for name in types)
        loaded = skops.io.loads(stored, trusted=types)
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_clone_of_a_fitted_model_keeps_its_callbacks(data, tmp_path):
    model = small(callbacks=[keras.callbacks.CSVLogger(tmp_path / "log.csv")]).fit(*data)
    pickle.loads(pickle.dumps(clone(model))).set_params(epochs=2).fit(*data)
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_fits_on_several_threads_do_not_mix(data, activation):
    def fit(seed):
        model = small(activation=activation, dropout=0.2, random_state=seed)
        return model.fit(*data).predict_proba(data[0])

    with ThreadPoolExecutor(3) as threads:
        np.testing.assert_array_equal(list(threads.map(fit, range(6))), list(map(fit, range(6))))


def test_without_tensorflow_the_default_trains_and_other_networks_name_the_extra():
    script = """if True:
        import sys
        sys.modules["tensorflow"] = sys.modules["keras"] = None
        from sklearn.base import clone
        from skmlx import NeuralClassifier
        model = clone(NeuralClassifier(epochs=1))
        print(model.fit([[0], [1]], [0, 1]).n_iter_)
        model.set_params(activation="gelu").fit([[0], [1]], [0, 1])
    """
    result = run(script)
    assert result.stdout == "1\n"
    assert "skmlx[neural]" in result.stderr.splitlines()[-1]


def test_another_backend_is_named():
    script = "import skmlx; skmlx.NeuralClassifier(activation='gelu').fit([[0], [1]], [0, 1])"
    assert "KERAS_BACKEND=tensorflow" in run(script, KERAS_BACKEND="jax").stderr.splitlines()[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and CPU affinity")
def test_one_core_and_forked_children_train_or_refuse_but_never_hang():
    script = """if True:
        import multiprocessing, os, signal
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import keras
        from tests.neural.networks import small
        X, y = [[0.0], [1.0]], [0, 1]

        def in_child(function):
            def attempt():
                signal.alarm(100)
                try:
                    function()
                    print("done", flush=True)
                except RuntimeError as error:
                    print("refused" if "'spawn'" in str(error) else error, flush=True)
            child = multiprocessing.get_context("fork").Process(target=attempt)
            child.start()
            child.join()

        in_child(lambda: small(activation="gelu").fit(X, y))
        signal.alarm(200)
        small(optimizer=keras.optimizers.Adam(gradient_accumulation_steps=2)).fit(X, y)
        in_numpy, in_keras = small().fit(X, y), small(activation="gelu").fit(X, y)
        in_child(lambda: small().fit(X, y))
        in_child(lambda: small(activation="gelu").fit(X, y))
        in_child(lambda: in_keras.predict(X))
        in_child(lambda: in_numpy.predict(X))
    """
    assert run(script).stdout.split() == ["done", "done", "refused", "refused", "done"]
