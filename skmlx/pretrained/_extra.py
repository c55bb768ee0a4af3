"""The libraries of the "pretrained" extra."""

from importlib import import_module
from typing import Any


def require(library: str) -> Any:
    try:
        return import_module(library)
    except ImportError as error:
        raise ImportError(
            f"Pretrained text models need {library} ({error}). "
            "Install the 'pretrained' extra: pip install 'skmlx[pretrained]'."
        ) from error
