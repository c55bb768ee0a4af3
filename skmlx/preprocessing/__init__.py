"""Turn tags, text and mixed tables into what models take."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skmlx.preprocessing._dates import find_formats, to_seconds
    from skmlx.preprocessing._embedder import (
        TextEmbedder,
        clone_sharing,
        column_vectors,
        make_embedder,
    )
    from skmlx.preprocessing._encoder import FeatureEncoder
    from skmlx.preprocessing._frames import as_table
    from skmlx.preprocessing._kernel_map import KernelMap
    from skmlx.preprocessing._roles import ColumnRole, column_roles, row_groups
    from skmlx.preprocessing._scaling import Scaling
    from skmlx.preprocessing._selection import chi2
    from skmlx.preprocessing._table import TableEncoder, is_table
    from skmlx.preprocessing._tags import MAX_DENSE_CELLS, encode_labels
    from skmlx.preprocessing._tokens import Tokenizer, default_tokenizer
    from skmlx.preprocessing._words import Words, find_words

# Names load on first use, so that embedding a text does not wait for numba.
_NAMES = {
    "_dates": ["find_formats", "to_seconds"],
    "_embedder": ["TextEmbedder", "clone_sharing", "column_vectors", "make_embedder"],
    "_encoder": ["FeatureEncoder"],
    "_frames": ["as_table"],
    "_kernel_map": ["KernelMap"],
    "_roles": ["ColumnRole", "column_roles", "row_groups"],
    "_scaling": ["Scaling"],
    "_selection": ["chi2"],
    "_table": ["TableEncoder", "is_table"],
    "_tags": ["MAX_DENSE_CELLS", "encode_labels"],
    "_tokens": ["Tokenizer", "default_tokenizer"],
    "_words": ["Words", "find_words"],
}
_HOME = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [
    "ColumnRole",
    "FeatureEncoder",
    "KernelMap",
    "TableEncoder",
    "TextEmbedder",
    "chi2",
    "column_roles",
    "encode_labels",
    "row_groups",
]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
