"""Apply a user's `network` function, without ever training the layers that the user holds."""

from collections.abc import Callable
from typing import Any

from skmlx.neural._backend import keras


def apply_network(network: Callable[[Any], Any], inputs: Any) -> Any:
    """Return ``network(inputs)``, computed by layers whose variables nobody else has.

    Variables that two calls have in common existed before, as a pretrained backbone's do.
    Their layers are replaced by copies.
    """
    hidden = network(inputs)
    if not keras.backend.is_keras_tensor(hidden):
        raise TypeError(
            "network must apply layers to the Keras tensor it is given and return the resulting "
            f"tensor, but it returned a {type(hidden).__name__}."
        )
    if hidden is inputs:
        return hidden
    model, second = keras.Model(inputs, hidden), keras.Model(inputs, network(inputs))
    shared = _variable_ids(model) & _variable_ids(second)
    if not shared:
        return hidden

    def own(layer: Any) -> Any:
        # An operation, such as the sum in a residual block, comes here too.
        is_shared = isinstance(layer, keras.Layer) and _variable_ids(layer) & shared
        return _copy(layer) if is_shared else layer

    private = keras.models.clone_model(model, inputs, clone_function=own, recursive=True)
    return private.outputs[0]


def _copy(layer: Any) -> Any:
    try:
        copy = type(layer).from_config(layer.get_config())
        copy.build_from_config(layer.get_build_config() or {})
        if _variable_ids(copy) & _variable_ids(layer):
            raise ValueError("its copy has the same variables")
        _copy_state(layer, copy)
    except (NotImplementedError, TypeError, ValueError) as error:
        raise TypeError(
            f"Each fit trains its own copy of the layer {layer.name!r}, but Keras cannot copy it. "
            "Give it get_config and from_config methods, or make it inside the network function."
        ) from error
    return copy


def _copy_state(layer: Any, copy: Any) -> None:
    """Hand over the weights and what is frozen, which a configuration does not hold."""
    copy.trainable = layer.trainable
    if isinstance(layer, keras.Model):
        for pair in zip(layer.layers, copy.layers, strict=True):
            _copy_state(*pair)
    for given, own in zip(layer.weights, copy.weights, strict=True):
        own.assign(given)
        own.trainable = given.trainable
    if isinstance(copy, keras.layers.Normalization):
        copy.finalize_state()


def _variable_ids(layer: Any) -> set[int]:
    return set(map(id, layer.variables))
