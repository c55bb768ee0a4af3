"""Turn tags, text and mixed tables into what models take."""

from skmlx.preprocessing._dates import find_formats, to_seconds
from skmlx.preprocessing._embedder import TextEmbedder, make_embedder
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
