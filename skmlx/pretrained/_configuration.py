"""Read how a model is meant to be used, from the files that sentence-transformers writes."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from skmlx.pretrained._pooling import ACTIVATIONS, POOLINGS, Dense

# Older files have a flag for each pooling; their results are joined in this order.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# These number their positions from 2, so two of them hold no token.
_OFFSET_POSITIONS = {"camembert", "mpnet", "roberta", "xlm-roberta"}
# A tokenizer without a limit gives 1e30 as its length.
_NO_LIMIT = 10**9


@dataclass
class Configuration:
    """`pooling` is empty, and `max_length` None, if the files do not say."""

    pooling: list[str] = field(default_factory=list)
    pools_prefix: bool = True
    dense: list[Dense] = field(default_factory=list)
    n_kept: int | None = None
    prefix: str = ""
    max_length: int | None = None
    lower_case: bool = False


def read_json(path: Path) -> Any:
    """The content of a file, or an empty dict if there is none."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON ({error}). Get a new copy.") from error


def read_configuration(folder: Path) -> Configuration:
    try:
        return _read_configuration(folder)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(
            f"The settings in {folder} are not as sentence-transformers writes them ({error!r}). "
            "Get a new copy."
        ) from error


def _read_configuration(folder: Path) -> Configuration:
    transformer = read_json(folder / "sentence_bert_config.json")
    general = read_json(folder / "config_sentence_transformers.json")
    found = Configuration(
        prefix=(general.get("prompts") or {}).get(general.get("default_prompt_name")) or "",
        n_kept=general.get("truncate_dim"),
        max_length=transformer.get("max_seq_length"),
        lower_case=bool(transformer.get("do_lower_case")),
    )
    modules = read_json(folder / "modules.json")
    for position, module in enumerate(modules, start=1):
        kind, place = module["type"].rpartition(".")[2], folder / module["path"]
        # Every vector is normalised at the end, whether or not the model asks for it.
        is_last_normalisation = kind == "Normalize" and position == len(modules)
        if kind == "Pooling":
            found.pooling, found.pools_prefix = _read_pooling(place / "config.json")
        elif kind == "Dense":
            found.dense.append(_read_dense(place))
        elif kind != "Transformer" and not is_last_normalisation:
            raise _unsupported(f"a module of the type {module['type']}", folder)
    return found


def position_limit(folder: Path) -> int | None:
    """The most tokens that the transformer and its tokenizer are made for."""
    model = read_json(folder / "config.json")
    positions = model.get("max_position_embeddings") or _NO_LIMIT
    if positions < _NO_LIMIT and model.get("model_type") in _OFFSET_POSITIONS:
        positions -= 2
    length = read_json(folder / "tokenizer_config.json").get("model_max_length") or _NO_LIMIT
    limit = int(min(positions, length))
    return limit if limit < _NO_LIMIT else None


def _read_pooling(path: Path) -> tuple[list[str], bool]:
    settings = read_json(path)
    modes = settings.get("pooling_mode") or [
        name for flag, name in _POOLING_FLAGS.items() if settings.get(flag)
    ]
    modes = [modes] if isinstance(modes, str) else modes
    if not set(modes) <= set(POOLINGS):
        raise _unsupported(f"the pooling {modes}", path)
    return modes, settings.get("include_prompt", True)


def _read_dense(folder: Path) -> Dense:
    settings, weights = read_json(folder / "config.json"), folder / "model.safetensors"
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ACTIVATIONS:
        raise _unsupported(f"the activation {activation}", folder)
    if not weights.is_file():
        raise _unsupported("a dense layer without a model.safetensors file", folder)
    tensors = _read_safetensors(weights)
    if not tensors.keys() <= {"linear.weight", "linear.bias"} or settings.get("use_residual"):
        raise _unsupported("a dense layer with further parts", folder)
    weight = tensors["linear.weight"]
    return Dense(weight, tensors.get("linear.bias", np.zeros(len(weight), np.float32)), activation)


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    """The format is the length of a JSON header, that header, and the numbers."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    tensors = {}
    for name, entry in json.loads(content[8:start]).items():
        if name == "__metadata__":
            continue
        if (dtype := {"F16": "<f2", "F32": "<f4"}.get(entry["dtype"])) is None:
            raise _unsupported(f"weights of the type {entry['dtype']}", path)
        first, last = entry["data_offsets"]
        numbers = np.frombuffer(content[start + first : start + last], dtype)
        tensors[name] = numbers.reshape(entry["shape"]).astype(np.float32)
    return tensors


def _unsupported(part: str, place: Path) -> ValueError:
    return ValueError(
        f"The model has {part} ({place}), which skmlx cannot run. Load it with "
        "sentence-transformers, and pass that object as the model."
    )
