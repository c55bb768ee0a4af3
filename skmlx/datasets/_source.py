"""Open a file, plain or compressed, and say where it is broken."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from skmlx._runtime.options import option
from skmlx.datasets._limits import EXPANDS, LONG_LINE, MAX_EXPANSION, MAX_LINE, expands_too_far

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
UTF8 = "utf-8-sig"
_BLOCK_CHARACTERS = 2**21
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_ARCHIVE_CLUTTER = re.compile(r"/$|^__MACOSX/|(^|/)\.DS_Store$")


class FileFormatError(ValueError):
    """A file cannot be read as asked. The message gives its name, the line and the cause."""


@dataclass(frozen=True)
class Source:
    """A file to read."""

    path: Path
    encoding: str = UTF8

    @property
    def inner(self) -> Path:
        """The path without the ending of its compression."""
        packed = self.path.suffix.lower() in (*OPENERS, ".zip")
        return self.path.with_suffix("") if packed else self.path

    def error(
        self, cause: str, line: int | str | None = None, unit: str = "line"
    ) -> FileFormatError:
        place = "" if line is None else f", {unit} {line}"
        return FileFormatError(f"{self.path}{place}: {cause}")

    @contextmanager
    def binary(self, look_ahead: bool = True) -> Iterator[io.BufferedReader]:
        """Open the content, which can be read only in order if the file is compressed."""
        suffix = self.path.suffix.lower()
        with self.path.open("rb") as file:
            if self.inner == self.path:
                yield file
                return
            try:
                content = self._only_member(file) if suffix == ".zip" else OPENERS[suffix](file)
                yield io.BufferedReader(_Expansion(self, content, file, look_ahead))
            except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
                raise self.error(
                    f"it is cut short, damaged or not a {suffix} file ({error}). Get a new copy."
                ) from None

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Open the content for a format that keeps its directory at the end."""
        with self.binary() as file:
            yield file if file.seekable() else io.BytesIO(file.read())

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[IO[str]]:
        with self._decoding() as file, io.TextIOWrapper(file, self.encoding, None, newline) as text:
            yield text

    @contextmanager
    def utf8(self) -> Iterator[Callable[[int], bytes]]:
        """Give a function that reads valid UTF-8: at least so many bytes, except at the end."""
        if self.encoding != UTF8:
            with self.text(newline="") as text:
                yield lambda size: text.read(size).encode()
            return
        decoder = codecs.getincrementaldecoder("utf-8")()

        def read(size: int) -> bytes:
            piece = file.read(size)
            begun_character, _ = decoder.getstate()
            if begun_character or not piece.isascii():
                decoder.decode(piece, final=len(piece) < size)
            return piece

        with self._decoding() as file:
            if file.peek().startswith(codecs.BOM_UTF8):
                file.read(len(codecs.BOM_UTF8))
            yield read

    @contextmanager
    def _decoding(self) -> Iterator[io.BufferedReader]:
        try:
            with self.binary() as file:
                yield file
        except UnicodeError:
            raise self.error(
                f"the text is not valid {self.encoding.removesuffix('-sig')}. Save it as UTF-8, "
                f"or name its encoding: {option('encoding', 'cp1252')} for most Windows files, "
                f"or {option('encoding', 'utf-16')}.",
                self._undecodable_line(),
            ) from None

    def lines(self, newline: str | None = None) -> Iterator[str]:
        with self.text(newline) as text:
            for number, line in enumerate(_bounded_lines(text), start=1):
                if len(line) > MAX_LINE:
                    raise self.error(LONG_LINE, number)
                yield line

    def read_json(self, **hooks: Any) -> Any:
        """Parse a small file that is one JSON document."""
        with self.text() as file:
            try:
                return json.load(file, **hooks)
            except (json.JSONDecodeError, RecursionError) as error:
                raise self.error(f"it is not valid JSON ({error}).") from None

    def may_be_in(self, encoding: str) -> bool:
        """Whether the text may be in the training file's encoding, and is plainly not UTF-8.

        An encoding such as cp1252 decodes any bytes, so its success alone would show nothing.
        """
        name = codecs.lookup(encoding).name
        is_wide = name.startswith(("utf-16", "utf-32"))
        with self.binary() as file:
            if file.peek().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return is_wide
            if is_wide:
                return b"\0" in file.peek()
            text = io.TextIOWrapper(file, "utf-8", "replace")
            while piece := text.read(_BLOCK_CHARACTERS):
                if not piece.isascii():
                    # UTF-8 with a few damaged bytes is still UTF-8, and its error names the line.
                    return 2 * piece.count("\ufffd") > len(_NOT_ASCII.findall(piece))
        return name.startswith("iso2022")  # which writes everything in ASCII

    def _undecodable_line(self) -> int:
        with self.binary() as file:
            try:
                text = io.TextIOWrapper(file, self.encoding, "replace")
                lines = enumerate(_bounded_lines(text), start=1)
                return next((number for number, line in lines if "\ufffd" in line), 1)
            except UnicodeError:  # UTF-16 without a byte-order mark
                return 1

    def _only_member(self, file: IO[bytes]) -> IO[bytes]:
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if not _ARCHIVE_CLUTTER.search(name)]
        if len(names) != 1:
            raise self.error(f"the archive holds {len(names)} files. Unpack the one to read.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise self.error(f"it cannot be unpacked ({error}). Unpack it yourself.") from None


class _Expansion(io.RawIOBase):
    """The content of a compressed file, which is refused once it expands past the limit."""

    def __init__(
        self, source: Source, content: IO[bytes], compressed: IO[bytes], look_ahead: bool
    ) -> None:
        self._source, self._content, self._compressed = source, content, compressed
        self._look_ahead = look_ahead
        self._n_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._content.read(len(buffer))
        buffer[: len(piece)] = piece
        self._n_bytes += len(piece)
        n_compressed = self._compressed.tell()
        if expands_too_far(self._n_bytes, n_compressed):
            raise self._source.error(EXPANDS)
        if self._look_ahead and self._n_bytes > _BLOCK_CHARACTERS + MAX_EXPANSION * n_compressed:
            # Find out now, keeping nothing, whether the limit will be passed.
            self._look_ahead = False
            with self._source.binary(look_ahead=False) as again:
                while again.read(_BLOCK_CHARACTERS):
                    pass
        return len(piece)


def _bounded_lines(text: IO[str]) -> Iterator[str]:
    return iter(partial(text.readline, MAX_LINE + 1), "")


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
