"""A model small enough to check by hand: a word's vector is a row of a table."""

import json
import zlib

import numpy as np
from onnx import TensorProto, helper, numpy_helper

WORDS = ["[UNK]", "[CLS]", "[SEP]", "query", "red", "green", "blue", "Red"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype(np.float32)


def rows(words):
    return TABLE[[WORDS.index(word) for word in words.split()]]


def unit(vector):
    return vector / np.linalg.norm(vector)


def graph(table=TABLE, output="last_hidden_state", inputs=("input_ids",)):
    nodes = [helper.make_node("Gather", ["table", inputs[0]], ["tokens"])]
    if output == "sentence_embedding":
        nodes.append(helper.make_node("ReduceMin", ["tokens"], [output], axes=[1], keepdims=0))
    else:
        nodes.append(helper.make_node("Identity", ["tokens"], [output]))
    body = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.INT64, [None, None]) for name in inputs],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(table, "table")],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_settings(folder, flag="pooling_mode_mean_tokens", more_modules=(), **transformer):
    """The files of sentence-transformers 2, which most published models have."""
    kinds = ["Transformer", "Pooling", *more_modules]
    paths = ["", *(f"{at}_{kind}" for at, kind in enumerate(kinds) if at)]
    modules = [
        {"path": path, "type": f"sentence_transformers.models.{kind}"}
        for path, kind in zip(paths, kinds, strict=True)
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "1_Pooling" / "config.json", {flag: True})
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 5} | transformer)


def write_model(folder, model=None, **config):
    """An ONNX file and a tokenizer whose own padding and truncation must be ignored."""
    write_json(folder / "config.json", {"max_position_embeddings": 9} | config)
    (folder / "model.onnx").write_bytes((model or graph()).SerializeToString())
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "truncation": {"max_length": 3, "strategy": "LongestFirst", "stride": 0},
        "padding": {
            "strategy": {"Fixed": 8},
            "direction": "Right",
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": "[UNK]",
        },
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "decoder": None,
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    write_json(folder / "tokenizer.json", tokenizer)
    return folder


class HashedWords:
    """An object with `encode`, which notes the texts that it is given."""

    def __init__(self, width=16):
        self.width = width
        self.seen = []

    def encode(self, texts):
        self.seen += texts
        vectors = np.zeros((len(texts), self.width))
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.split():
                vector[zlib.crc32(word.encode()) % self.width] += 1
        return vectors
