"""Open a file, plain or compressed, and say where it is broken."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BLOCK_CHARACTERS = 2**21


class FileFormatError(ValueError):
    """A file cannot be read as asked. The message gives its name, the line and the cause."""


@dataclass(frozen=True)
class Source:
    """A file to read."""

    path: Path
    encoding: str = "utf-8-sig"

    @property
    def inner(self) -> Path:
        """The path without the ending of its compression."""
        packed = self.path.suffix.lower() in (*OPENERS, ".zip")
        return self.path.with_suffix("") if packed else self.path

    def error(self, cause: str, line: int | None = None, unit: str = "line") -> FileFormatError:
        place = "" if line is None else f", {unit} {line}"
        return FileFormatError(f"{self.path}{place}: {cause}")

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        suffix = self.path.suffix.lower()
        with self.path.open("rb") as file:
            try:
                if suffix == ".zip":
                    yield self._only_member(zipfile.ZipFile(file))
                else:
                    yield OPENERS[suffix](file) if suffix in OPENERS else file
            except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
                raise self.error(
                    f"it is cut short, damaged or not a {suffix} file ({error}). Get a new copy."
                ) from None

    def lines(self, newline: str | None = None) -> Iterator[str]:
        try:
            with (
                self.binary() as file,
                io.TextIOWrapper(file, self.encoding, None, newline) as text,
            ):
                yield from text
        except UnicodeError:
            raise self.error(
                f"the text is not valid {self.encoding.removesuffix('-sig')}. Save it as UTF-8, "
                "or name its encoding: encoding='cp1252' for most Windows files, or 'utf-16'.",
                self._undecodable_line(),
            ) from None

    def _undecodable_line(self) -> int:
        with self.binary() as file:
            try:
                lines = enumerate(io.TextIOWrapper(file, self.encoding, "replace"), start=1)
                return next((number for number, line in lines if "\ufffd" in line), 1)
            except UnicodeError:  # UTF-16 without a byte-order mark
                return 1

    def _only_member(self, archive: zipfile.ZipFile) -> IO[bytes]:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise self.error(f"the archive holds {len(names)} files. Unpack the one to read.")
        return archive.open(names[0])


def blocks(
    numbered: Iterable[tuple[int, Any]], max_rows: int | None, size: Callable[[Any], int] = len
) -> Iterator[tuple[list[int], list[Any]]]:
    """Group (line number, row) pairs, so that parsing needs little memory beside its result."""
    numbers: list[int] = []
    rows: list[Any] = []
    total = 0
    for number, row in numbered:
        numbers.append(number)
        rows.append(row)
        total += size(row)
        if total >= _BLOCK_CHARACTERS or len(rows) == max_rows:
            yield numbers, rows
            numbers, rows, total = [], [], 0
    if rows:
        yield numbers, rows
