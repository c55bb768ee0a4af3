"""Cut texts into windows of token ids."""

import json
from typing import Any

from skmlx.pretrained._extra import require

# A text is cut to this many characters for each token that can be read, before it is tokenised.
_CHARACTERS_PER_TOKEN = 100


class Windows:
    """Each window is: the opening special tokens, the prefix, some text, the closing tokens."""

    def __init__(self, definition: str, prefix: str, max_length: int, max_windows: int) -> None:
        self._tokenizer = _build(definition)
        self._prefix = prefix
        self._max_windows = max_windows
        self._n_prefix = len(self._ids(prefix.rstrip()))
        bare, framed = self._ids("a"), self._tokenizer.encode("a").ids
        start = next(at for at in range(len(framed) + 1) if framed[at : at + len(bare)] == bare)
        self._opening, self._closing = framed[:start], framed[start + len(bare) :]
        self.n_leading = start + self._n_prefix
        self._room = max_length - self.n_leading - len(self._closing)
        if self._room < 1:
            raise ValueError(
                f"A window of {max_length} tokens has no room for text after the prefix "
                f"{prefix!r} and the special tokens. Shorten the prefix, or raise max_length."
            )

    def cut(self, text: str) -> list[list[int]]:
        """Return at least one window. The first is what truncation would leave."""
        most = self._room * self._max_windows
        text = (self._prefix + text).strip()[: _CHARACTERS_PER_TOKEN * most]
        # The tokenizer needs UTF-8, which cannot hold a lone surrogate.
        ids = self._ids(text.encode(errors="replace").decode())
        leading, body = self._opening + ids[: self._n_prefix], ids[self._n_prefix :][:most]
        starts = range(0, max(len(body), 1), self._room)
        return [leading + body[start : start + self._room] + self._closing for start in starts]

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids


def without_limits(definition: dict[str, Any], lower_case: bool) -> str:
    """Take padding and truncation out of a tokenizer.json, whose calls differ by version."""
    parts = definition | {"padding": None, "truncation": None}
    if lower_case:
        steps = [{"type": "Lowercase"}, *filter(None, [parts.get("normalizer")])]
        parts["normalizer"] = {"type": "Sequence", "normalizers": steps}
    return json.dumps(parts, separators=(",", ":"))


def _build(definition: str) -> Any:
    library = require("tokenizers")
    try:
        tokenizer = library.Tokenizer.from_str(definition)
        # From tokenizers 1.0 on, only a compiled tokenizer encodes.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # earlier versions raise nothing more specific
        raise ValueError(
            f"The model's tokenizer.json cannot be read by tokenizers {library.__version__} "
            f"({error}). Get a new copy, or upgrade tokenizers."
        ) from error
