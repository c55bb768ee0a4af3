"""Run one row through a fitted GRU in NumPy, in less time than TensorFlow's calls take."""

import numpy as np


class RecurrentLayers:
    """An embedding, Keras's GRU layers and max-pooling, on a sequence padded in front with 0.

    Padding leads every row through the same states, so those are computed only once.
    """

    def __init__(self, weights: list[np.ndarray], length: int) -> None:
        self._embedding, *rest = weights
        self._layers = list(zip(rest[::3], rest[1::3], rest[2::3], strict=True))
        # Row t of a layer's states follows t tokens of padding.
        self._padding_states = []
        values = self._embedding[np.zeros(length, int)]
        for kernel, recurrent, bias in self._layers:
            first = np.zeros(len(recurrent), np.float32)
            values = _gru(values, first, kernel, recurrent, bias)
            self._padding_states.append(np.vstack([first, values]))
        self._padding_outputs = values

    def __call__(self, sequence: np.ndarray) -> np.ndarray:
        """Return the largest output of each unit of the last layer."""
        tokens = sequence[sequence != 0]
        n_padded = len(sequence) - len(tokens)
        values = self._embedding[tokens]
        for layer, states in zip(self._layers, self._padding_states, strict=True):
            values = _gru(values, states[n_padded], *layer)
        return np.vstack([self._padding_outputs[:n_padded], values]).max(axis=0)


def _gru(
    inputs: np.ndarray,
    state: np.ndarray,
    kernel: np.ndarray,
    recurrent: np.ndarray,
    bias: np.ndarray,
) -> np.ndarray:
    """Return the state after each input, as Keras's GRU does with ``reset_after=True``."""
    size = len(state)
    states = np.empty((len(inputs), size), np.float32)
    for step, from_input in enumerate(inputs @ kernel + bias[0]):
        from_state = state @ recurrent + bias[1]
        # This is the sigmoid, in a form that cannot overflow.
        gates = 0.5 + 0.5 * np.tanh(0.5 * (from_input[: 2 * size] + from_state[: 2 * size]))
        update, reset = gates[:size], gates[size:]
        candidate = np.tanh(from_input[2 * size :] + reset * from_state[2 * size :])
        states[step] = state = candidate + update * (state - candidate)
    return states
