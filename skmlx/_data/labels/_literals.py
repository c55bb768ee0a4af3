"""Turn a collection that is written as text back into lists and dicts.

``ast.literal_eval`` will not do: it reads NumPy's ``['a' 'b']`` as ``['ab']``, and refuses
``np.str_('a')``, ``[0042]`` and ``{a,b}``. Numbers stay text, so that codes keep their spelling.
"""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

SEQUENCES = (list, tuple, np.ndarray)
COLLECTIONS = (*SEQUENCES, set, frozenset, Mapping)
NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")

_CONSTANTS = {"True": True, "true": True, "TRUE": True, "np.True_": True}
_CONSTANTS |= {"False": False, "false": False, "FALSE": False, "np.False_": False}
_NULLS = ("None", "null", "nan", "NaN", "<NA>")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_MAX_DEPTH = 20

_CALL = r"(?:np\.\w+|array|tensor|list|set|frozenset|c)\("
_START = re.compile(rf"""[\[{{(<'"]|{_CALL}""")
_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_TOKEN = re.compile(
    rf"""[\s,:]*+(?:[ub]?(?P<quoted>{_QUOTED})|(?P<open>[\[{{(]|{_CALL})|(?P<close>[\]}})])"""
    rf"""|dtype=(?:{_QUOTED}|\w+)|(?P<bare>[^\[\]{{}}(),:'"]++)|(?P<other>.))""",
    re.DOTALL,
)
_SIMPLE_LIST = re.compile(r"\[(?:'[^'\\]*+',?\s*+)++\]")
_UNQUOTED_LIST = re.compile(r"""\[[^\[\]{}]*\]|\{[^\[\]{}:]*\}|\([^(),]*+,[^()]*+\)""")
_QUOTE_OR_CALL = re.compile(rf"""(?:^|[\s,(])(?:[ub]?['"]|\(|{_CALL})(?<! \()|, \(""")
_BRACKETED = re.compile(r"(?:<[^<>]++>[\s,;]*+)++|(?:\[[^\[\]'\",]++\]\s*+){2,}+")
_FIRST_KEY = re.compile(rf"""\s*+(?:{_CALL})?(?:{_QUOTED}|[^,:'"{{}}]++)\)?\s*:""")
_PAIR = re.compile(
    rf"([^\W\d][^:=,;|]{{0,200}}?) ?[:=] ?({NUMBER.pattern}|true|false|yes|no)(?:[,;|\s]++|\Z)",
    re.IGNORECASE,
)
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


class Unquoted(str):
    """The inside of a list without quotes, such as ``[a, b]``, which is still to be split."""


def decode(cell: str) -> Any:
    """Return the list or dict that a cell spells, or else its trimmed text."""
    text = cell.strip()
    if not _START.match(text):
        return text
    if _SIMPLE_LIST.fullmatch(text):
        return text.split("'")[1::2]
    if text[0] in "[{":
        with suppress(ValueError, RecursionError):
            return _JSON.decode(text)
    if _BRACKETED.fullmatch(text):
        return re.findall(r"<(.+?)>" if text[0] == "<" else r"\[(.+?)\]", text, re.DOTALL)
    if _UNQUOTED_LIST.fullmatch(text) and not _QUOTE_OR_CALL.search(text[1:-1]):
        scalars = _scalars(text[1:-1].replace(",", " "))
        return Unquoted(text[1:-1].strip()) if scalars is None else scalars
    # "(none)" and "<=50K" are names.
    is_name = text[0] == "<" or (text[0] == "(" and not re.search(r"""['",]|^\(\)""", text))
    if not is_name and text[-1] in "])}'\"":
        with suppress(ValueError, SyntaxError):
            items = _items(_TOKEN.finditer(text), None, 0)
            if len(items) == 1:
                return decode(items[0]) if isinstance(items[0], str) else items[0]
            if text[0] in "'\"" and re.fullmatch(rf"(?:(?:{_QUOTED})[\s,]*+)++", text):
                return items
    return text


def decode_pairs(text: str) -> dict[str, str] | None:
    """Return the dict that a text such as ``a:1,b:0`` spells, if it is nothing but such pairs."""
    pairs, at = {}, 0
    while found := _PAIR.match(text, at):
        pairs[found[1]], at = found[2], found.end()
    return pairs if at == len(text) else None


def _scalars(text: str) -> list[Any] | None:
    """Return the numbers, truth values and nulls of a text that holds nothing else."""
    words = text.split()
    others = {word for word in set(words) if not NUMBER.fullmatch(word)}
    if not all(word in _CONSTANTS or word in _NULLS for word in others):
        return None
    return [_CONSTANTS.get(word) if word in others else word for word in words]


def _items(tokens: Iterator[re.Match[str]], closer: str | None, depth: int) -> list[Any]:
    """Consume the tokens up to `closer`. Raise ValueError if the brackets do not match."""
    items: list[Any] = []
    for token in tokens:
        if token["quoted"]:
            items.append(_unquote(token["quoted"]))
        elif token["bare"]:
            scalars = _scalars(token["bare"])
            items += [token["bare"].strip()] if scalars is None else scalars
        elif token["open"] and depth < _MAX_DEPTH:
            items.append(_collection(token, tokens, depth + 1))
        elif token["close"] and token["close"] == closer:
            return items
        elif token.lastgroup:
            raise ValueError(token[0])
    if closer is not None:
        raise ValueError(closer)
    return items


def _collection(opening: re.Match[str], tokens: Iterator[re.Match[str]], depth: int) -> Any:
    opener = opening["open"]
    items = _items(tokens, _CLOSERS[opener[-1]], depth)
    if opener == "{" and _FIRST_KEY.match(opening.string, opening.end()):
        return dict(zip(map(str, items[::2]), items[1::2], strict=True))
    is_wrapper = len(opener) > 1 and opener != "c(" and len(items) == 1
    return items[0] if is_wrapper else items


def _unquote(quoted: str) -> str:
    if "\\" in quoted:
        with suppress(ValueError, SyntaxError):
            return json.loads(quoted) if quoted[0] == '"' else ast.literal_eval(quoted)
    return quoted[1:-1]
