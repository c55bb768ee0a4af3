"""The options --pretrained and --descriptions."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from skmlx._runtime.display import listed
from skmlx.cli._output import say
from skmlx.datasets import Dataset, load_descriptions
from skmlx.preprocessing import ColumnRole

# Up to here, pretrained vectors raised micro-F1 by about 0.02 or more on average.
_FEW_ROWS = 3000


def text_options(data: Iterable[Dataset], args: Namespace) -> dict[str, Any]:
    """The parameters `pretrained` and `descriptions`, as the options give them."""
    descriptions = None
    if args.descriptions is not None:
        names = [name for each in data for name in each.labels.space.names.tolist()]
        descriptions = load_descriptions(args.descriptions, names)
        known = set(names)
        say(f"Described labels: {len(known & set(descriptions)):,} of {len(known):,}.")
        if new := [name for name in descriptions if name not in known]:
            say(f"New labels, known only by their descriptions: {listed(new, 10)}.")
    return {"pretrained": args.pretrained, "descriptions": descriptions}


def suggest_pretrained(roles: list[ColumnRole], n_rows: int, args: Namespace) -> None:
    has_text = any(column.role == "text" for column in roles)
    if has_text and n_rows < _FEW_ROWS and args.pretrained is None:
        say(
            "With this few rows of text, --pretrained usually scores higher. Its default model "
            "reads English; for another language, name a model after it."
        )
