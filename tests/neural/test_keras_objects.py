"""What users hand over from Keras: each fit has its own copy, which acts as in ``Model.fit``."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from tests.neural.networks import one_layer, small

keras = pytest.importorskip("keras")
layers = keras.layers

STILL = {"learning_rate": 1e-12, "epochs": 1}


class Subclassed(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.first, self.norm, self.last = (
            layers.Dense(5),
            layers.BatchNormalization(),
            layers.Dense(4),
        )

    def call(self, inputs):
        return self.last(self.norm(self.first(inputs)))


def backbone(kind):
    """Return a backbone and its layers, of which all but the last are frozen."""
    if kind == "subclassed":
        base = Subclassed()
        parts = base.layers
    else:
        parts = [layers.Normalization(), layers.Dense(5), layers.BatchNormalization()]
        parts += [layers.Lambda(lambda values: values * 2), layers.Dense(4)]
        parts[0].adapt(np.random.default_rng(1).normal(3, 2, (50, 6)))
        base = keras.Sequential(parts)
    if kind == "functional":
        inputs = keras.Input((6,))
        base = keras.Model(inputs, base(inputs))
    base(np.zeros((1, 6)))
    for layer in parts[:-1]:
        layer.trainable = False
    return base


@pytest.fixture
def policy():
    yield keras.config.set_dtype_policy
    keras.config.set_dtype_policy("float32")


def test_folds_do_not_learn_each_others_rows_through_a_shared_backbone():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(120, 30)), rng.random((120, 3)) < 0.5
    base = keras.Sequential([keras.Input((30,)), layers.Dense(64, "relu")])
    model = small(network=lambda inputs: base(inputs), epochs=40, learning_rate=0.02)
    assert model.fit(X, Y).score(X, Y) > 0.95
    assert cross_val_score(model, X, Y, cv=3, scoring="roc_auc").mean() < 0.6


@pytest.mark.parametrize("kind", ["sequential", "functional", "subclassed"])
def test_a_fit_trains_a_copy_of_the_backbone_from_its_weights_and_keeps_it_frozen(data, kind):
    X, Y = data
    base = backbone(kind)
    given = base.get_weights()
    model = small(network=lambda inputs: base(inputs), **STILL).fit(X, Y)
    kernel, bias = model.model_.get_weights()[-2:]
    assert_allclose(model.decision_function(X), base(X) @ kernel + bias, atol=1e-4)

    trained = model.set_params(learning_rate=0.1).fit(X, Y).model_.get_weights()[:-2]
    moved = [not np.array_equal(*pair) for pair in zip(given, trained, strict=True)]
    assert moved == [False] * (len(given) - 2) + [True, True]
    assert all(map(np.array_equal, base.get_weights(), given))


def test_a_backbone_may_hold_operations_that_are_not_layers(data):
    X, Y = data
    inputs = keras.Input((6,))
    residual = keras.Model(inputs, keras.ops.tanh(inputs + layers.Dense(6)(inputs)))
    model = small(network=lambda inputs: residual(inputs) * 2, **STILL).fit(X, Y)
    kernel, bias = model.model_.get_weights()[-2:]
    assert_allclose(model.decision_function(X), 2 * residual(X) @ kernel + bias, atol=1e-4)


def test_a_shared_layer_that_is_applied_twice_stays_one_layer(data):
    shared = layers.Dense(6, "tanh")
    model = small(network=lambda inputs: one_layer(shared(shared(inputs))))
    first = model.fit(*data).predict_proba(data[0])
    assert len(model.model_.weights) == 6
    assert_array_equal(model.fit(*data).predict_proba(data[0]), first)


def test_a_shared_layer_that_cannot_be_copied_is_refused_but_a_new_one_is_not(data):
    class Holder(layers.Layer):
        def __init__(self, parts):
            super().__init__()
            self.inner = parts.pop()

        def call(self, inputs):
            return self.inner(inputs)

    holder = Holder({layers.Dense(3)})
    with pytest.raises(TypeError, match=r"own copy of the layer 'holder.*get_config"):
        small(network=lambda inputs: holder(inputs)).fit(*data)
    assert small(network=lambda inputs: Holder({layers.Dense(3)})(inputs)).fit(*data).n_iter_ == 5


def test_an_activation_with_weights_is_copied_and_trained(data):
    activation = layers.PReLU()
    model = pickle.loads(pickle.dumps(small(activation=activation).fit(*data)))
    assert model.model_.get_weights()[2].any()
    assert not activation.built
    assert_allclose(model.model_(data[0]), model.predict_proba(data[0]), atol=1e-5)


def test_a_callback_carries_nothing_from_one_fit_to_the_next(data, tmp_path):
    path = tmp_path / "best.keras"
    checkpoint = keras.callbacks.ModelCheckpoint(path, monitor="loss", save_best_only=True)
    model = small(callbacks=[checkpoint], learning_rate=0.1).fit(*data)
    model.set_params(**STILL).fit(*data)
    saved = keras.models.load_model(path)
    assert_allclose(saved(data[0]), model.predict_proba(data[0]), atol=1e-5)
    assert checkpoint.model is None
    # Mini-batches are one fit.
    best = model.callbacks_[0].best
    assert model.partial_fit(data[0], 1 - data[1]).callbacks_[0].best == best


@pytest.mark.parametrize(("metric", "best"), [("auc", np.argmax), ("mse", np.argmin)])
def test_early_stopping_knows_which_way_a_metric_improves(data, metric, best):
    X, Y = data
    stop = keras.callbacks.EarlyStopping(f"val_{metric}", patience=2)
    model = small(metrics=[metric], callbacks=[stop], early_stopping=False)
    model.set_params(epochs=200, learning_rate=0.05)
    model.fit(X[:60], Y[:60], validation_data=(X[60:], Y[60:]))
    assert 0 < best(model.history_[f"val_{metric}"]) == model.n_iter_ - 3


def excluding_biases():
    optimizer = keras.optimizers.AdamW(0.05, weight_decay=2.0)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


@pytest.mark.parametrize(
    "make",
    [
        excluding_biases,
        lambda: keras.optimizers.LossScaleOptimizer(excluding_biases()),
        lambda: keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.5)),
        lambda: keras.optimizers.SGD(0.5, loss_scale_factor=128.0),
        lambda: keras.optimizers.Adam(0.05, gradient_accumulation_steps=2),
    ],
)
def test_an_optimizer_steps_as_in_model_fit_also_after_cloning_and_pickling(data, make):
    X, Y = data
    plain = small(**STILL).fit(X, Y).model_
    plain.compile(make(), "binary_crossentropy")
    plain.fit(X, Y, len(X), 5, verbose=0)
    model = clone(small(optimizer=make(), batch_size=len(X)))
    for copy in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.fit(X, Y).predict_proba(X), plain(X), atol=1e-4)


def test_variables_of_another_model_cannot_be_excluded_from_weight_decay(data):
    optimizer = keras.optimizers.AdamW()
    optimizer.exclude_from_weight_decay(var_list=backbone("sequential").weights)
    with pytest.raises(ValueError, match="var_names"):
        small(optimizer=optimizer).fit(*data)


def test_mixed_precision_does_not_round_features_before_they_are_scaled(data, policy):
    X, Y = data[0] + 2000, data[1]
    expected = small().fit(X, Y).predict_proba(X)
    policy("mixed_bfloat16")
    model = small().fit(X, Y)
    assert_array_equal(model.predict_proba(X), expected)
    assert_allclose(model.model_(X), expected, atol=1e-3)
    assert keras.config.dtype_policy().name == "mixed_bfloat16"


@pytest.mark.parametrize("name", ["mixed_bfloat16", "mixed_float16"])
def test_own_layers_keep_the_precision_in_which_they_were_trained(data, policy, name):
    X, Y = data
    policy(name)
    model = small(network=one_layer, epochs=20, learning_rate=0.03).fit(X, Y)
    expected = model.predict_proba(X)
    assert np.mean((expected > 0.5) == Y) > 0.9
    policy("float32")
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
