"""Run a transformer's ONNX graph on one window at a time.

An 8-bit graph takes the scale of its activations from the whole batch, so only a batch of one
gives a text the same vector wherever it stands. That also needs no padding.
"""

import re

import numpy as np

from skmlx.pretrained._extra import require

POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ["last_hidden_state", "token_embeddings"]
_INPUTS = ["input_ids", "attention_mask", "token_type_ids", "position_ids"]

# A tensor names another file under the key "location". Protobuf puts a string's length before
# it, as a varint, whose last byte is then 8, or 0 if it is padded.
_EXTERNAL_DATA = re.compile(rb"location(?<=[\x08\x00]location)")


def check_self_contained(graph: bytes | memoryview) -> None:
    if _EXTERNAL_DATA.search(graph):
        raise ValueError(
            "The ONNX graph keeps weights in other files (external data), which skmlx never "
            "opens. Use a model whose graph is one file."
        )


class Graph:
    """A session that uses one thread for each call, and may be called from many."""

    def __init__(self, graph: bytes) -> None:
        check_self_contained(graph)
        runtime = require("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # its errors are raised too
        # The check above knows this format only.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # Without VNNI instructions, products of signed and unsigned bytes would overflow.
        options.add_session_config_entry("session.x64quantprecision", "1")
        try:
            self._session = runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # its exceptions have no base class of their own
            raise ValueError(f"ONNX Runtime cannot load the model's graph: {error}") from error
        self._types = {
            given.name: np.int32 if given.type == "tensor(int32)" else np.int64
            for given in self._session.get_inputs()
        }
        if "input_ids" not in self._types or not set(self._types) <= set(_INPUTS):
            raise ValueError(
                f"The ONNX graph takes {list(self._types)}, but a text encoder takes input_ids "
                f"and at most {_INPUTS[1:]}. Export the model for feature extraction."
            )
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]

    def token_output(self) -> str:
        for name in _TOKEN_OUTPUTS:
            if name in self.outputs:
                return name
        raise ValueError(
            f"The ONNX graph gives {self.outputs}, but a text encoder gives one of "
            f"{_TOKEN_OUTPUTS}. Export the model for feature extraction."
        )

    def run(self, ids: list[int], output: str) -> np.ndarray:
        size = len(ids)
        values = dict(zip(_INPUTS, [ids, [1] * size, [0] * size, range(size)], strict=True))
        feed = {name: np.array([values[name]], dtype) for name, dtype in self._types.items()}
        return self._session.run([output], feed)[0][0].astype(np.float32, copy=False)
