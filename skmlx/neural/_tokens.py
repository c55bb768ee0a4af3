"""From raw text to tokens, and from tokens to the input of a network."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, islice

import numpy as np
from scipy import sparse

from skmlx._runtime.memory import check_memory

# In a sequence 0 pads, 1 stands for every unknown token, and the vocabulary follows.
FIRST_TOKEN = 2

# Only the common elements: in a title, <vector> or List<String> is the subject.
_MARKUP = re.compile(
    r"</?(?:a|b|blockquote|br|code|div|em|h\d|hr|i|img|li|ol|p|pre|span|strong|su[bp]|t[dhr]|ul)"
    r"(?:\s[^<>=]*=[^<>]*|\s*/?)>",
    re.IGNORECASE,
)
# Thai, Lao, Myanmar, Khmer, kana and Chinese characters: scripts written without spaces.
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\U00020000-\U000323af"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_SUFFIX = r"(?:\+\+|#(?![^\W\d]))?"
_ASCII_TOKEN = re.compile(rf"\w+{_SUFFIX}", re.ASCII)


def tokenize(text: str) -> list[str]:
    """Drop HTML markup, fold case, and cut `text` into words; ``c++`` and ``c#`` are words.

    Each emoji is a token, and so is each character of a script that has no spaces.

    >>> tokenize("<p>C++ &amp; C#, or 中文?</p>")
    ['c++', 'c#', 'or', '中', '文']
    """
    text = unicodedata.normalize("NFKC", html.unescape(_MARKUP.sub(" ", text))).casefold()
    return (_ASCII_TOKEN if text.isascii() else _any_token()).findall(text)


@cache
def _any_token() -> re.Pattern[str]:
    # \w leaves out combining marks, which are the vowels of Hindi and many other scripts.
    marks = "".join(c for c in map(chr, range(0xFE00)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W{_UNSPACED}]"
    return re.compile(rf"[{_UNSPACED}{_EMOJI}][{marks}]*|{letter}(?:{letter}|[{marks}])*{_SUFFIX}")


def learn_vocabulary(rows: Iterable[Sequence[str]], size: int | None) -> dict[str, int]:
    """Number the `size` tokens that occur in most rows, commonest first; ties go by alphabet."""
    counts = Counter(chain.from_iterable(map(set, rows)))
    ranked = sorted(counts, key=lambda token: (-counts[token], token))
    return {token: index for index, token in enumerate(ranked[:size])}


def as_bags(rows: Iterable[Sequence[str]], vocabulary: dict[str, int]) -> sparse.csr_array:
    """Mark the known tokens of each row."""
    bags = [sorted(map(vocabulary.__getitem__, vocabulary.keys() & set(row))) for row in rows]
    columns = np.fromiter(chain.from_iterable(bags), np.int64)
    starts = np.cumsum([0, *map(len, bags)])
    values = np.ones(len(columns), np.float32)
    return sparse.csr_array((values, columns, starts), (len(bags), len(vocabulary)))


def as_sequences(
    rows: Iterable[Sequence[str]], n_rows: int, vocabulary: dict[str, int], length: int
) -> np.ndarray:
    """Number the first `length` tokens of each row, and pad shorter rows in front."""
    check_memory(
        n_rows * length * 4, f"{n_rows:,} sequences of {length:,} tokens", "Lower sequence_length."
    )
    sequences = np.zeros((n_rows, length), np.int32)
    for sequence, row in zip(sequences, rows, strict=True):
        numbers = [vocabulary.get(token, -1) + FIRST_TOKEN for token in islice(row, length)]
        sequence[length - len(numbers) :] = numbers
    return sequences
