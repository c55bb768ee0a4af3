"""Name an option in a message, in Python's words, which the command line turns into its own.

A message stays a plain string, so it may be wrapped in another, pickled or given as a warning.
"""

import ast
import json
import re
import shlex
from collections.abc import Collection
from typing import TypeAlias

Value: TypeAlias = str | bool | int | float | list[str] | None

# Quoted text comes first, so that an option inside a user's cell is passed over.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_OPTION = re.compile(rf"{_QUOTED}|`(?P<name>\w+)=(?P<value>(?:{_QUOTED}|[^`'\"])*)`")


def option(name: str, value: Value = None) -> str:
    """Write a keyword argument, with or without a value, for use in a message.

    >>> print(option("blank", "off"), option("header", False), option("labels"))
    `blank="off"` `header=False` `labels=`
    """
    if isinstance(value, str | list):
        return f"`{name}={json.dumps(value, ensure_ascii=False)}`"
    return f"`{name}=`" if value is None else f"`{name}={value}`"


def in_shell_words(message: str, names: Collection[str]) -> str:
    """Rewrite each `option` in a message as a flag, if it is among the command's `names`.

    >>> in_shell_words(f"{option('sep', ' ')} or {option('header', False)}", ["sep", "header"])
    "`--sep ' '` or `--no-header`"
    """

    def rewrite(match: re.Match[str]) -> str:
        if match["name"] not in names:
            return match[0]
        try:
            value = ast.literal_eval(match["value"] or "None")
        except (ValueError, SyntaxError):  # not written by `option`
            return match[0]
        return f"`{_flag(match['name'].replace('_', '-'), value)}`"

    return _OPTION.sub(rewrite, message)


def _flag(name: str, value: Value) -> str:
    if value is None or value is True:
        return f"--{name}"
    if value is False:
        return f"--no-{name}"
    text = ",".join(value) if isinstance(value, list) else str(value)
    return f"--{name} {shlex.quote(text)}"
