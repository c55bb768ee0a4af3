"""Texts that are the same but for a prefix, a signature, a ticket number or the order of words."""

from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._runtime.checks import make_rng

# In characters. Shorter cells are names or stock phrases.
SHORTEST_PROSE = 12
# A word in more than this share of the texts, such as "re:", does not tell them apart.
_COMMON = 0.05
_FEWEST_WORDS = 3


def is_prose(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return False
    cells = column.iloc[:: 1 + len(column) // 200]
    cells = cells[cells.str.len() > 3].str
    return bool(cells.count(" ").mean() >= 2 or cells.len().mean() >= 20)


def near_copies(texts: pd.Series) -> np.ndarray:
    """Number the texts, alike if they are equal or have the same telling words.

    A word is telling if it is neither common nor found in one text only. Such words must be most
    of those that a text does not share with many.
    """
    kind, distinct = pd.factorize(texts)
    words = [text.split() for text in distinct]
    numbers, vocabulary = pd.factorize(np.fromiter(chain.from_iterable(words), object))
    cells = np.ones(len(numbers), bool), numbers, np.cumsum([0, *map(len, words)])
    present = sparse.csr_array(cells, (len(distinct), len(vocabulary)))
    present.sum_duplicates()
    n_texts = np.bincount(present.indices, minlength=len(vocabulary))
    is_telling = (n_texts > 1) & (n_texts <= max(10, _COMMON * len(distinct)))
    n_telling, n_unique = present @ is_telling.astype(int), present @ (n_texts == 1).astype(int)
    signature = present @ (is_telling * make_rng(0).integers(2**40, size=len(vocabulary)))
    has_signature = n_telling >= np.maximum(_FEWEST_WORDS, 2 * n_unique)
    return pd.factorize(np.where(has_signature, signature, -1 - np.arange(len(distinct)))[kind])[0]
