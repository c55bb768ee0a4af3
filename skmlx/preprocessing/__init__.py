"""Turn tags, text and mixed tables into what models take.

These are the detailed rules of `FeatureEncoder`. A column is set aside on this evidence:

- An identifier has a name such as ``id``, ``postId`` or ``order_no``; or codes, hashes or single
  words that differ in every row; or whole numbers that never repeat, and either lie too close
  together for that to be chance or follow the order of the rows. Whole numbers named like a
  measurement (``age``, ``year``, ``price``, ``zip``) never are. A matrix without names loses only
  row counters and label copies.
- A group names a person (``patient``, ``SUBJID``, ``customer_id``) and has five or more values, or
  is another id, code or e-mail address with few rows to a value: up to 8 among 40 values, and 50
  among 250. Under any other name, rows with the same code must differ in their labels less than
  half as much as rows with adjacent codes.
- A row order column rises or falls down a file whose labels come in runs. A date stays if the
  labels recur each day, week or year. A measurement stays if the runs are noisy, if it has a name
  such as ``age``, or if its values thin out at both ends.
- A label copy lists its row's labels in any spelling, matches the classes or label sets one to one,
  or is a 0/1 column that equals a label or its opposite. A text that mentions its tags stays, and
  so does a category that is finer than the classes.

The other columns are encoded by these rules:

- Outliers with at most four different values are winsorised to just beyond the other values; more
  are compressed linearly. Among up to 100 numbers, a long upper tail on which no label depends is
  clipped at 1.5 standard deviations, because a growing count would put every later row there.
- ``N/A``, ``null``, ``-``, ``?``, ``0000-00-00`` and the like are missing numbers or dates. Amounts
  such as ``1.200,50 €`` and ``12%`` are numbers if the column has one unit and one decimal mark.
- Dates may also be written as ``31.03.2024``, ``20240331`` or ``2024-03``, with a weekday, a time
  and a zone; ``CST`` is that of North America. New rows may gain or lose the seconds, the time or
  the century. A month that training never saw counts as the average month.
- Categories ignore case, Unicode form and padding, and are compared by their first 200 characters.
  The codes ``4`` and ``4.0`` are the same.
- Sparse rows that differed in length keep their size in the column ``row total``, between 0 and 1.
  Beside them, a column that is mostly non-zero is a number, unless it is an indicator or a common
  term.
- Text gives up to 100,000 words with weight 1, 50,000 word pairs with weight 0.5, and 50,000
  character n-grams with weight 1.25, each with sublinear tf-idf. Above 200 rows, a term must occur
  in two. Chinese and Japanese give a token per character. The text columns together have rows of
  unit length, and the numbers and categories about half of that, so that neither dominates.
"""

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
