"""Keep finished cells on disk, so that an interrupted run can go on."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from skmlx._runtime.atomic import atomic_write
from skmlx.benchmark._records import Cell

OUTPUTS = ("results.json", "results.csv", "report.html")


def read_cell(folder: Path, key: str) -> Cell | None:
    """Return the cell stored under `key`, a digest of all that it depends on, if it is whole."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return Cell(**json.loads((folder / "cells" / f"{key}.json").read_bytes()))
    return None


def write_cell(folder: Path, key: str, cell: Cell) -> None:
    write_text(folder / "cells" / f"{key}.json", json.dumps(asdict(cell), allow_nan=False))


def check_free(folder: Path, fingerprint: str | None) -> None:
    """Refuse a folder that holds the output of any run but the one with this `fingerprint`."""
    taken = [name for name in OUTPUTS if (folder / name).exists()]
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = json.loads((folder / "results.json").read_bytes())["settings"]["fingerprint"]
        if fingerprint and earlier == fingerprint:
            return
    if taken:
        raise FileExistsError(
            f"{folder / taken[0]} is from a run with other data, settings or library versions. "
            "Choose another folder, or replace it with --overwrite (overwrite=True)."
        )


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))
