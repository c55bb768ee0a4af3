"""NeuralTextClassifier on the vectors of a pretrained model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.preprocessing import normalize

import skmlx
from skmlx import NeuralTextClassifier
from tests.pretrained.tiny import HashedWords

TEXTS = ["bake bread", "roast a chicken", "boil pasta", "train a dog", "feed my cat", "ride horses"]
TAGS = [["food"]] * 3 + [["animals"]] * 3


def test_unseen_words_are_understood_also_after_saving(pretrained_model, tmp_path):
    model = NeuralTextClassifier(pretrained=True, random_state=0).fit(TEXTS, TAGS)
    unseen = ["puppy", "noodles"]
    assert [list(row) for row in skmlx.predict_labels(model, unseen, k=1)] == [
        ["animals"],
        ["food"],
    ]
    skmlx.save(model, tmp_path / "model.skmlx")
    loaded = skmlx.load(tmp_path / "model.skmlx")
    assert_array_equal(loaded.predict_proba(unseen), model.predict_proba(unseen))


def test_the_network_sees_the_bag_and_the_vector_at_equal_length():
    given = HashedWords()
    model = clone(NeuralTextClassifier((4,), pretrained=given, epochs=1)).fit(TEXTS, TAGS)
    assert model.embedder_.model is given
    plain = NeuralTextClassifier((4,), epochs=1).fit(TEXTS, TAGS)
    parts = [normalize(plain.encode(TEXTS).toarray()), normalize(given.encode(TEXTS))]
    inputs = model.encode(TEXTS).toarray()
    assert_allclose(inputs, np.hstack(parts), atol=1e-6)
    assert_allclose(model.model_(inputs), model.predict_proba(TEXTS), atol=1e-5)
    assert model.set_params(pretrained=False).fit(TEXTS, TAGS).embedder_ is None


def test_a_sequence_encoder_refuses_pretrained_vectors():
    with pytest.raises(ValueError, match="Use encoder='bag'"):
        NeuralTextClassifier(encoder="gru", pretrained=True).fit(TEXTS, TAGS)
