"""Cut raw text into tokens."""

import html
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

# Thai, Lao, Myanmar, Khmer, kana and Chinese characters: scripts written without spaces.
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\U00020000-\U000323af"
# Only the common elements: in a post, <vector> or List<String> is the subject.
_ELEMENTS = (
    r"a|article|b|big|blockquote|body|br|caption|center|code|d[dlt]|del|div|em|figure|font|footer|"
    r"h\d|head|header|hr|html|i|img|kbd|li|link|main|meta|nav|o:p|ol|p|pre|s|section|small|span|"
    r"strike|strong|su[bp]|t[dhrt]|table|tbody|thead|title|u|ul"
)
_MARKUP = (
    r"(?is)<(script|style)\b(?:(?!<\1).)*?</\1>|<!--(?:(?!<!--).)*?-->|<!doctype[^<>]*>"
    rf"|</?(?:{_ELEMENTS})(?:\s[^<>=]*=[^<>]*|\s*/?)>"
)
# A question about HTML mentions a tag between spaces. Markup closes an element or breaks a line
# right after some text, or wraps the whole.
_HTML_SIGN = r"(?is)[^>\s](?:</[a-z]|<br\b)|<br\s*/>|\A\s*<[!a-z].*</\w+>\s*\Z"
# Every sign holds one of these, which are found many times faster.
_HTML_HINT = r"<(?:/|[bB][rR])"


@dataclass(frozen=True)
class Tokenizer:
    """Normalises text and finds its tokens, none of which spans white space.

    `markup` is dropped from a text in which `html_hint` and `html_sign` are found. With no
    `markup`, entities such as ``&amp;`` stay too. Case is folded in full with `casefold`, and else
    only lowered.

    >>> default_tokenizer().tokenize("<p>C++ &amp; C#, or 中文?</p>")
    ['c++', '&', 'c#', 'or', '中', '文', '?']
    """

    pattern: str
    normal_form: str
    casefold: bool
    markup: str
    html_sign: str
    html_hint: str = "<"

    def normalise(self, text: str) -> str:
        if text.isascii() and "<" not in text and "&" not in text:
            return text.lower()
        if self.markup:
            if "<" in text and re.search(self.html_hint, text) and re.search(self.html_sign, text):
                text = re.sub(self.markup, " ", text)
            text = html.unescape(text)
        text = unicodedata.normalize(self.normal_form, text)  # type: ignore[arg-type]
        return text.casefold() if self.casefold else text.lower()

    def tokenize(self, text: str) -> list[str]:
        return re.findall(self.pattern, self.normalise(text))


def is_unspaced(texts: Sequence[str]) -> bool:
    """Whether much of the text is in scripts without spaces, whose tokens are single characters."""
    sample = "".join(text[:200] for text in texts[:: 1 + len(texts) // 200])
    return len(re.findall(f"[{_UNSPACED}]", sample)) > len(sample) / 10


@cache
def default_tokenizer() -> Tokenizer:
    """Keeps c++, c#, .net, node.js and don't whole; any other symbol is a token too.

    `_scanning` compiles the same grammar, so the two change together.
    """
    # \w leaves out combining marks, which are the vowels of Hindi and many other scripts.
    marks = "".join(c for c in map(chr, range(0xFE00)) if unicodedata.category(c)[0] == "M")
    letters = rf"[^\W{_UNSPACED}]+(?:[{marks}]+[^\W{_UNSPACED}]*)*"
    word = rf"(?:(?<![\w.])\.)?{letters}(?:[.'\u2019]{letters})*(?:\+\+|#)?"
    pattern = rf"{word}|[^\s,.][{marks}]*"
    return Tokenizer(
        pattern, "NFKC", casefold=True, markup=_MARKUP, html_sign=_HTML_SIGN, html_hint=_HTML_HINT
    )
