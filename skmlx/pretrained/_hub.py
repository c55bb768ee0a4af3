"""Find a model's files in the cache of the Hugging Face Hub, or else download them."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatch
from pathlib import Path

from skmlx.pretrained._extra import require

_SETTINGS = [
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
    "[0-9]*_*/config.json",
    "[0-9]*_Dense/model.safetensors",
]


def fetch_model(name: str, graphs: Sequence[str]) -> Path:
    """Return a folder with the settings, the tokenizer and the first of `graphs` that exists."""
    cached = _cached_folder(name, "tokenizer.json")
    if cached and (cached / "config.json").is_file() and (cached / graphs[0]).is_file():
        return cached
    try:
        files = _list_files(name)
    except ConnectionError:
        if cached and any((cached / graph).is_file() for graph in graphs):
            return cached
        raise
    return _download(name, [*_settings(files), "tokenizer.json", choose_graph(name, graphs, files)])


def fetch_settings(name: str) -> Path:
    """Return a folder with the settings of a model, without its weights."""
    return _cached_folder(name, "modules.json") or _download(name, _settings(_list_files(name)))


def choose_graph(name: str, graphs: Sequence[str], files: Collection[str]) -> str:
    """Return the first of `graphs` among a model's `files`, if it has a tokenizer too."""
    found = [graph for graph in graphs if graph in files]
    if not found:
        raise FileNotFoundError(
            f"The model {name!r} has no ONNX file, such as {graphs[-1]} or {graphs[0]}. Name an "
            "ONNX copy of it (many are under Xenova/ and onnx-community/), export it with "
            "optimum-cli, or load it with sentence-transformers and pass that object."
        )
    if "tokenizer.json" not in files:
        raise FileNotFoundError(
            f"The model {name!r} has no tokenizer.json. Save its fast tokenizer beside it."
        )
    return found[0]


def _settings(files: list[str]) -> list[str]:
    chosen = [file for file in files if any(fnmatch(file, pattern) for pattern in _SETTINGS)]
    # Last, since it is the sign that the others are there.
    return sorted(chosen, key=lambda file: file == "modules.json")


def _cached_folder(name: str, file: str) -> Path | None:
    try:
        found = require("huggingface_hub").try_to_load_from_cache(name, file)
    except ValueError as error:
        raise _unknown(name) from error
    return Path(found).parent if isinstance(found, str) else None


def _list_files(name: str) -> list[str]:
    hub = require("huggingface_hub")
    try:
        return [file.rfilename for file in hub.model_info(name, timeout=30).siblings]
    except Exception as error:  # each version of the client has its own HTTP library
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise _unknown(name) from error
        raise _unreachable(name, error) from error


def _download(name: str, files: list[str]) -> Path:
    """Files come in order, so an interrupted download never looks complete."""
    hub = require("huggingface_hub")
    try:
        paths = [hub.hf_hub_download(name, file) for file in files]
    except Exception as error:
        raise _unreachable(name, error) from error
    return Path(paths[0].removesuffix(str(Path(files[0]))))


def _unknown(name: str) -> FileNotFoundError:
    return FileNotFoundError(
        f"The model {name!r} is neither a folder nor open to you on the Hugging Face Hub. Check "
        "its name, which has the form 'owner/model'; a private model needs HF_TOKEN."
    )


def _unreachable(name: str, error: Exception) -> ConnectionError:
    return ConnectionError(
        f"The model {name!r} is not on this machine, and it could not be downloaded from the "
        f"Hugging Face Hub ({error}). Connect once, or pass a folder that holds its files."
    )
