"""Write a file completely or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def atomic_write(path: str | os.PathLike, *, exclusive: bool = False) -> Iterator[IO[bytes]]:
    """Open a binary file that takes the place of `path` only once the block has succeeded.

    If `exclusive`, a file that is at `path` by then stays. The new one is kept beside it, under
    the name that the `FileExistsError` gives, so that neither is lost.
    """
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():
        # A pipe or a device must not be replaced, and opening a folder gives the right error.
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    unfinished = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with unfinished.open("xb") as file:
            if target.exists():
                shutil.copymode(target, unfinished)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if exclusive:
            _claim(target, unfinished)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


def _claim(target: Path, finished: Path) -> None:
    """Create `target` empty, which only one process can. Not every file system has hard links."""
    try:
        target.touch(exist_ok=False)
    except FileExistsError:
        spare = target.with_name(f"{target.stem[:100]}.{secrets.token_hex(4)}{target.suffix}")
        finished.replace(spare)
        raise FileExistsError(
            f"{target} appeared while this result was being made, and is left as it is. "
            f"This result is in {spare}."
        ) from None
