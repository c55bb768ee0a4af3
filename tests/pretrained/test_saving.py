"""A saved embedder holds its model, once, and its graph can reach nothing outside."""

import io
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx.external_data_helper import set_external_data
from sklearn.base import clone
from sklearn.pipeline import make_pipeline, make_union

import skmlx
from skmlx.persistence import ModelFileError
from skmlx.preprocessing import TextEmbedder
from tests.pretrained.tiny import TABLE, HashedWords, graph, write_model

TEXTS = ["red", "green blue", "blue red red green", ""]
PREDICT = f"""
import pickle, sys, numpy, skmlx
sys.modules["huggingface_hub"] = None
models = skmlx.load("model.skmlx"), pickle.load(open("model.pickle", "rb"))
numpy.save(sys.stdout.buffer, [model.predict_proba({TEXTS}) for model in models])
"""


def test_files_predict_in_a_new_process_without_the_hub(pretrained_model, tmp_path):
    model = make_pipeline(TextEmbedder(), skmlx.LinearClassifier()).fit(TEXTS, np.eye(4))
    skmlx.save(model, tmp_path / "model.skmlx")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", PREDICT], cwd=tmp_path, env=environment)
    assert_array_equal(np.load(io.BytesIO(output)), [model.predict_proba(TEXTS)] * 2)


def test_embedders_of_one_model_store_its_weights_once(folder, tmp_path):
    table = np.random.default_rng(0).normal(size=(len(TABLE), 10_000)).astype(np.float32)
    first = TextEmbedder(write_model(folder, graph(table))).fit()
    others = clone(first).set_params(prefix="query ").fit(), pickle.loads(pickle.dumps(first))
    union = make_union(first, *others)
    expected = union.transform(TEXTS)
    shutil.rmtree(folder)
    skmlx.save(union, tmp_path / "model.skmlx")
    assert (tmp_path / "model.skmlx").stat().st_size < 1.2 * table.nbytes
    assert len(pickle.dumps(union)) < 1.2 * table.nbytes
    assert_array_equal(skmlx.load(tmp_path / "model.skmlx").transform(TEXTS), expected)


def test_an_object_with_encode_must_be_trusted(tmp_path):
    embedder, path = TextEmbedder(HashedWords()).fit(), tmp_path / "model.skmlx"
    with pytest.warns(UserWarning, match="HashedWords"):
        skmlx.save(embedder, path)
    with pytest.raises(ModelFileError, match="not trusted"):
        skmlx.load(path)
    loaded = skmlx.load(path, trusted=[HashedWords])
    assert_array_equal(loaded.transform(TEXTS), embedder.transform(TEXTS))


@pytest.fixture
def external_graph(tmp_path):
    """A graph whose table lies in a file beside it."""
    (tmp_path / "table.bin").write_bytes(TABLE.tobytes())
    model = graph()
    set_external_data(model.graph.initializer[0], "table.bin")
    model.graph.initializer[0].ClearField("raw_data")
    return model


def test_a_graph_with_external_data_is_refused_in_a_folder(folder, external_graph):
    with pytest.raises(ValueError, match="external data"):
        TextEmbedder(write_model(folder, external_graph)).fit()


@pytest.mark.parametrize("length", [b"\x08", b"\x88\x00"], ids=["shortest", "padded"])
def test_a_graph_with_external_data_is_refused_in_a_file(length, folder, external_graph, tmp_path):
    content = external_graph.SerializeToString()
    if len(length) > 1:  # the same size, so that the enclosing lengths still hold
        entry = b"location\x12\x08table.bi"
        content = content.replace(b"\x08location\x12\x09table.bin", length + entry)
    assert length + b"location" in content
    embedder = TextEmbedder(folder).fit()
    embedder.encoder_ = replace(embedder.encoder_, graph=np.frombuffer(content, np.uint8))
    skmlx.save(embedder, tmp_path / "model.skmlx")
    with pytest.raises(ModelFileError, match="external data"):
        skmlx.load(tmp_path / "model.skmlx")
    with pytest.raises(ValueError, match="external data"):
        pickle.loads(pickle.dumps(embedder)).transform(TEXTS)


def test_a_graph_with_a_custom_operator_does_not_run(folder):
    model = graph()
    model.graph.node[1].domain = "custom.library"
    model.opset_import.add(domain="custom.library", version=1)
    with pytest.raises(ValueError, match="cannot load the model's graph"):
        TextEmbedder(write_model(folder, model)).fit()
