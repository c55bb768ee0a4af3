"""Read the results that skmlx 0.1.0 stored."""

from typing import Any


def migrate(content: dict[str, Any]) -> None:
    """Bring the content of a ``results.json`` from format 1 to format 2, in place."""
    scoring = content["settings"]["scoring"]
    for cell in content["cells"]:
        # Only the deciding metric was measured with blocks of test rows left out.
        partial = cell["partial_scores"]
        cell["partial_scores"] = {scoring: partial} if partial else {}
        cell["threshold"] = None
