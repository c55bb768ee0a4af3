"""The folder of a comparison: its finished cells, and the files that may be replaced."""

import json
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from skmlx._runtime.atomic import atomic_write
from skmlx._runtime.options import option
from skmlx.benchmark._records import Cell

# Each file that a comparison writes, and how it begins.
OUTPUTS = {
    "results.json": rb'\{\s*"format": "skmlx-results"',
    "results.csv": rb"dataset,strategy,.*,fit_seconds,predict_seconds,model_bytes,error\r?\n",
    "results.tex": rb"% Written by skmlx",
    "report.html": rb"<!DOCTYPE html>\n(.*\n){3}<title>skmlx: ",
}


def read_cell(folder: Path, key: str) -> Cell | None:
    """Return the cell stored under `key`, a digest of all that it depends on, if it is whole."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return Cell(**json.loads((folder / "cells" / f"{key}.json").read_bytes()))
    return None


def write_cell(folder: Path, key: str, cell: Cell) -> None:
    write_text(folder / "cells" / f"{key}.json", json.dumps(asdict(cell), allow_nan=False))


def check_free(folder: Path, fingerprint: str | None, overwrite: bool) -> None:
    """Refuse to replace a file of the user's, or without `overwrite` one of another run."""
    taken = [folder / name for name in OUTPUTS if (folder / name).exists()]
    for path in taken:
        if not _is_ours(path):
            raise FileExistsError(
                f"{path} was not written by skmlx, and the results would replace it. "
                "Choose another folder, or move that file."
            )
    if taken and not overwrite and not (fingerprint and fingerprint == _fingerprint_in(folder)):
        raise FileExistsError(
            f"{taken[0]} is from a run with other data, settings or library versions. "
            f"Choose another folder, or replace it with {option('overwrite', True)}."
        )


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(OUTPUTS[path.name], file.read(2**16)) is not None


def _fingerprint_in(folder: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads((folder / "results.json").read_bytes())["settings"]["fingerprint"]
    return None
