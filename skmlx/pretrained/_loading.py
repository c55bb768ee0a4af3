"""Build an encoder from a folder or from a name on the Hugging Face Hub."""

import os
import threading
from functools import lru_cache
from pathlib import Path

import numpy as np

from skmlx.pretrained._configuration import (
    Configuration,
    position_limit,
    read_configuration,
    read_json,
)
from skmlx.pretrained._encoder import Encoder
from skmlx.pretrained._extra import require
from skmlx.pretrained._graph import POOLED_OUTPUT
from skmlx.pretrained._hub import choose_graph, fetch_model, fetch_settings
from skmlx.pretrained._pooling import POOLINGS
from skmlx.pretrained._tokens import without_limits

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# The default is a copy of this model without its settings. They are given here, so that a folder
# of its files needs no network.
_DEFAULT_SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
_DEFAULT_CONFIGURATION = Configuration(pooling=["mean"], max_length=256)

_FLOAT_GRAPHS = ["onnx/model.onnx", "model.onnx"]
_QUANTIZED_GRAPHS = [
    "onnx/model_quantized.onnx",
    "onnx/model_qint8_avx512_vnni.onnx",
    "onnx/model_quint8_avx2.onnx",
    "model_quantized.onnx",
]
_LOADING = threading.Lock()


def load_encoder(
    model: str | os.PathLike,
    *,
    quantized: bool,
    pooling: str | None,
    prefix: str | None,
    max_length: int | None,
    max_windows: int,
) -> Encoder:
    """Return an encoder; the last few stay loaded. An option of None is left to the model."""
    # Before a download, which would be in vain.
    require("onnxruntime")
    require("tokenizers")
    name, folder = os.fspath(model), Path(model).expanduser()
    stamps = None
    if name and folder.is_dir():
        name, stamps = str(folder.resolve()), _stamps(folder)
    elif not isinstance(model, str) or folder.exists() or folder.is_absolute() or name[:1] == ".":
        raise FileNotFoundError(
            f"There is no folder {name!r}. Pass a folder with an ONNX file and tokenizer.json, "
            f"or a name on the Hugging Face Hub, such as {DEFAULT_MODEL!r}."
        )
    with _LOADING:
        return _load(name, stamps, quantized, pooling, prefix, max_length, max_windows)


def _stamps(folder: Path) -> frozenset[tuple[str, int, int]]:
    """What changes when a model is written to a folder again."""
    files = [file for file in [*folder.glob("*"), *folder.glob("*/*")] if file.is_file()]
    return frozenset((str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in files)


@lru_cache(maxsize=4)
def _load(
    name: str,
    stamps: frozenset[tuple[str, int, int]] | None,
    quantized: bool,
    pooling: str | None,
    prefix: str | None,
    max_length: int | None,
    max_windows: int,
) -> Encoder:
    is_local = stamps is not None
    graphs = _QUANTIZED_GRAPHS + _FLOAT_GRAPHS if quantized else _FLOAT_GRAPHS
    folder = Path(name) if is_local else fetch_model(name, graphs)
    present = [file for file in [*graphs, "tokenizer.json"] if (folder / file).is_file()]
    graph = choose_graph(name, graphs, present)
    settings = _configuration(name, folder, is_local)
    tokenizer = without_limits(read_json(folder / "tokenizer.json"), settings.lower_case)
    encoder = Encoder(
        graph=np.fromfile(folder / graph, np.uint8),
        tokenizer=np.frombuffer(tokenizer.encode(), np.uint8),
        output=POOLED_OUTPUT,
        pooling=[],
        pools_prefix=settings.pools_prefix,
        dense=[],
        n_kept=settings.n_kept,
        prefix=settings.prefix if prefix is None else prefix,
        max_length=_window_length(name, max_length, settings, position_limit(folder)),
        max_windows=max_windows,
    )
    poolings = [pooling] if pooling else settings.pooling
    if poolings:
        encoder.output = encoder.session.token_output()
        encoder.pooling, encoder.dense = poolings, settings.dense
    elif POOLED_OUTPUT not in encoder.session.outputs:
        raise ValueError(
            f"The files of the model {name!r} do not say how its token vectors are pooled, and a "
            "wrong guess gives poor vectors. Its model card should: pass "
            f"TextEmbedder(model, pooling=...) with one of {', '.join(map(repr, POOLINGS))}."
        )
    return encoder


def _configuration(name: str, folder: Path, is_local: bool) -> Configuration:
    """The model's own settings, or those of the model of which it is an ONNX copy."""
    if (folder / "modules.json").is_file():
        return read_configuration(folder)
    source = read_json(folder / "config.json").get("_name_or_path") or ""
    # A model that was only trained from another one names it too, but has a name of its own.
    title = source.rpartition("/")[2].lower()
    is_copy = name.rpartition("/")[2].lower().removesuffix("-onnx") == title
    if source == _DEFAULT_SOURCE and (is_copy or is_local):
        return _DEFAULT_CONFIGURATION
    if is_copy and not is_local and source.count("/") == 1:
        try:
            return read_configuration(fetch_settings(source))
        except FileNotFoundError:  # it was a folder on its author's machine
            pass
    return read_configuration(folder)


def _window_length(name: str, asked: int | None, settings: Configuration, limit: int | None) -> int:
    if asked and limit and asked > limit:
        raise ValueError(
            f"max_length is {asked}, but the model {name!r} reads at most {limit} tokens at once. "
            "Raise max_windows to read more of each text."
        )
    if length := asked or settings.max_length or limit:
        return min(length, limit or length)
    raise ValueError(
        f"The files of the model {name!r} do not say how many tokens it reads at once. "
        "Pass TextEmbedder(model, max_length=...)."
    )
