"""Build the Keras model that an architecture describes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from skmlx.neural._architecture import Architecture
from skmlx.neural._backbone import apply_network
from skmlx.neural._backend import fresh, keras, seeded, tf
from skmlx.preprocessing import Scaling


class Built(NamedTuple):
    """A model from raw features to probabilities, and its layers from scaled features on."""

    model: Any
    chain: list[Any]


def build(
    architecture: Architecture,
    scaling: Scaling | None,
    seed: int = 0,
    initializer: Any = "glorot_uniform",
) -> Built:
    """Make a new model whose initial weights and dropout masks depend only on `seed`."""
    architecture.check_size()
    with seeded(seed), _dtype_policy(architecture.dtype_policy):
        inputs = keras.Input(architecture.input_shape, dtype="float32")
        hidden = inputs if scaling is None else _scaled(inputs, scaling)
        if architecture.network is not None:
            hidden = apply_network(architecture.network, inputs)
            if len(hidden.shape) != 2:
                hidden = keras.layers.Flatten()(hidden)
            chain = [] if hidden is inputs else [keras.Model(inputs, hidden)]
        else:
            chain = list(_hidden_layers(architecture, initializer))
            for layer in chain:
                hidden = layer(hidden)
        head = keras.layers.Dense(
            architecture.n_outputs,
            "softmax" if architecture.exclusive else "sigmoid",
            kernel_initializer=fresh(initializer, keras.initializers),
            dtype="float32",
        )
        return Built(keras.Model(inputs, head(hidden)), [*chain, head])


def trace(function: Any, has_users_code: bool, *signature: Any) -> Any:
    """Make a graph once and for all, so that TensorFlow has no retracing to warn of."""
    # AutoGraph is slow, and only a user's layers or loss can have control flow that needs it.
    return tf.function(function, autograph=has_users_code).get_concrete_function(*signature)


def trace_hidden(built: Built, architecture: Architecture) -> Callable[[np.ndarray], np.ndarray]:
    """Compile the map from scaled float32 features to the input of the output layer."""

    def hidden(values: Any) -> Any:
        for layer in built.chain[:-1]:
            values = layer(values, training=False)
        return tf.cast(values, tf.float32)

    graph = trace(hidden, architecture.kind == "custom", tf.TensorSpec(built.model.input_shape))
    return lambda X: graph(tf.constant(X)).numpy()


def assign(variables: list[Any], values: list[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def read(variables: list[Any]) -> list[Any]:
    return [np.asarray(variable.numpy()) for variable in variables]


@contextmanager
def _dtype_policy(name: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def _scaled(values: Any, scaling: Scaling) -> Any:
    if scaling.unit_rows:
        return keras.layers.UnitNormalization()(values)
    if np.isfinite(scaling.high).any():
        values = keras.ops.clip(values, scaling.low.tolist(), scaling.high.tolist())
    if (scaling.slope < 1).any():
        bulk = keras.ops.clip(values, scaling.bulk_low.tolist(), scaling.bulk_high.tolist())
        values = bulk + keras.layers.Rescaling(scaling.slope.tolist())(values - bulk)
    offset = -scaling.center * scaling.scale
    return keras.layers.Rescaling(scaling.scale.tolist(), offset.tolist())(values)


def _hidden_layers(architecture: Architecture, initializer: Any) -> Iterator[Any]:
    layers, kind = keras.layers, architecture.kind
    if kind != "dense":
        yield layers.Embedding(architecture.n_tokens, architecture.embedding_dim)
    for depth, size in enumerate(architecture.layer_sizes):
        if depth and architecture.dropout:
            yield layers.Dropout(architecture.dropout)
        common = {"kernel_initializer": fresh(initializer, keras.initializers)}
        if kind == "gru":
            yield layers.GRU(size, return_sequences=True, **common)
            continue
        activation = fresh(architecture.activation, keras.activations)
        # As a layer of its own, one like PReLU has its weights built and trained.
        is_layer = isinstance(activation, keras.Layer)
        common["activation"] = None if is_layer else activation
        if kind == "cnn":
            yield layers.Conv1D(size, architecture.kernel_size, padding="same", **common)
        else:
            yield layers.Dense(size, **common)
        if is_layer:
            yield activation
    if kind != "dense":
        # A tag often hangs on one word, which a last state would have to carry to the end.
        yield layers.GlobalMaxPooling1D()
    if architecture.layer_sizes and architecture.dropout:
        yield layers.Dropout(architecture.dropout)
