"""The default model, downloaded by name, against sentence-transformers."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skmlx.preprocessing import TextEmbedder
from skmlx.pretrained._cache import VectorCache
from tests.pretrained.store_reference import REFERENCE, TEXTS, VARIANTS, original


@pytest.fixture(scope="module")
def exact(pretrained_model):
    return TextEmbedder(pretrained_model, quantized=False, max_windows=1).fit()


def stored(name):
    with np.load(REFERENCE / "vectors.npz") as vectors:
        return vectors[name]


def test_float32_vectors_are_those_of_sentence_transformers(exact):
    assert_allclose(exact.transform(TEXTS), stored("original"), atol=1e-5)


def test_float32_vectors_are_those_of_an_installed_sentence_transformers(exact):
    pytest.importorskip("sentence_transformers")
    model = original()
    assert_allclose(exact.transform(TEXTS), model.encode(TEXTS), atol=1e-5)
    assert_allclose(TextEmbedder(model).fit_transform(TEXTS), model.encode(TEXTS), atol=1e-5)


def test_8_bit_vectors_point_the_same_way(pretrained_model):
    vectors = TextEmbedder(max_windows=1).fit_transform(TEXTS)
    assert vectors.dtype == np.float32
    assert (vectors * stored("original")).sum(axis=1).min() > 0.97


@pytest.mark.parametrize("name", VARIANTS)
def test_poolings_prompts_dense_layers_and_lengths_follow_the_saved_settings(name, exact, tmp_path):
    folder = shutil.copytree(REFERENCE / name, tmp_path / name)
    for file in "onnx/model.onnx", "tokenizer.json":
        shutil.copy(try_to_load_from_cache(exact.model, file), folder)
    vectors = TextEmbedder(folder, max_windows=1).fit_transform(TEXTS)
    assert_allclose(vectors, stored(name), atol=1e-5)


def test_a_folder_of_the_default_model_is_the_default_model(pretrained_model):
    folder = Path(try_to_load_from_cache(pretrained_model, "config.json")).parent
    expected = TextEmbedder().fit_transform(TEXTS)
    assert_array_equal(TextEmbedder(folder).fit_transform(TEXTS), expected)


@given(texts=st.lists(st.text(st.characters(exclude_categories=[]), max_size=30), max_size=5))
def test_a_vector_depends_neither_on_its_batch_mates_nor_on_threads(texts, pretrained_model):
    texts = [*texts, TEXTS[0], "lone \ud800 surrogate"]
    with pytest.MonkeyPatch.context() as patch:
        together = TextEmbedder(n_jobs=2).fit()
        patch.setattr(together.encoder_, "_cache", VectorCache(max_bytes=0), raising=False)
        alone = [TextEmbedder(n_jobs=1).fit_transform([text])[0] for text in texts]
        assert_array_equal(together.transform(texts), alone)
    assert_allclose(np.linalg.norm(alone, axis=1), 1, atol=1e-6)


def test_an_unknown_name_is_refused(pretrained_model):
    with pytest.raises(FileNotFoundError, match="'Xenova/no-such-model' is neither a folder nor"):
        TextEmbedder("Xenova/no-such-model").fit()
