"""A model file is a zip of JSON and arrays, and of what skops writes for foreign objects."""

import json
import platform
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import filterfalse
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from skmlx import __version__
from skmlx._runtime.atomic import atomic_write
from skmlx._runtime.memory import TooLargeError, check_memory
from skmlx.persistence._bounds import check_bounds
from skmlx.persistence._foreign import SKOPS_SCHEMA, VersionError, dump_foreign, load_foreign
from skmlx.persistence._names import name_of
from skmlx.persistence._reader import Reader
from skmlx.persistence._trust import is_trusted
from skmlx.persistence._writer import Writer

FORMAT = 2

_HEADER, _MODEL = "skmlx.json", "model.json"
_LIBRARIES = ["numpy", "scikit-learn", "scipy", "skops"]
_SAMPLE_BYTES = 2**16  # from the middle of a member, to see whether it compresses


class ModelFileError(ValueError):
    """A model file is damaged, foreign or too new, or holds a type that is not trusted."""


def save(
    model: Any,
    path: str | PathLike,
    *,
    metadata: dict[str, Any] | None = None,
    overwrite: bool = True,
) -> None:
    """Write a model to a file. One that is already there is replaced only by a complete one.

    Parameters
    ----------
    model : estimator
        Any skmlx estimator, or a scikit-learn pipeline or search around one.
    path : str or path
        The file; ``.skmlx`` is the usual ending.
    metadata : dict, default=None
        Anything that JSON can hold, to keep with the model. `read_metadata` returns it.
    overwrite : bool, default=True
        If False, a file that is there stays. The model is then kept under another name, which a
        ``FileExistsError`` gives.

    Raises
    ------
    TypeError
        If the model holds something that could not be loaded again, such as a lambda.

    Warns
    -----
    UserWarning
        If `load` will need `trusted`. The warning gives the names.
    """
    if isinstance(model, str | PathLike):
        raise TypeError("save takes the model first and then the path.")
    versions = {"skmlx": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    header = json.dumps({"format": FORMAT, "versions": versions, "metadata": metadata or {}})
    with atomic_write(path, exclusive=not overwrite) as file, ZipFile(file, "w") as archive:
        add_member = partial(_add_member, archive)
        add_member(_HEADER, header.encode())
        writer = Writer(add_member)
        document = {"model": writer.encode(model, "model"), "nodes": writer.nodes}
        add_member(_MODEL, json.dumps(document, separators=(",", ":")).encode())
        foreign = dump_foreign(writer.foreign, add_member) if writer.foreign else []
    if names := sorted(filterfalse(is_trusted, _names_in(writer.nodes) + foreign)):
        warnings.warn(
            f"{path} holds types that skmlx does not know to be safe. To open it, load will "
            f"need trusted={names}.",
            stacklevel=2,
        )


def load(path: str | PathLike, *, trusted: Iterable[Any] | None = None) -> Any:
    """Read a model that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The file.
    trusted : list of classes, functions or their full names, default=None
        What the file may hold besides the types of skmlx, scikit-learn, NumPy and SciPy that
        models are made of. Loading imports these and may call them.

    Returns
    -------
    estimator
        The model.

    Raises
    ------
    ModelFileError
        If the file is damaged, foreign or newer than this release, holds other types, or needs
        another version of scikit-learn. The message says what to do.
    """
    if isinstance(trusted, bool):
        raise TypeError("trusted lists types or their names. The error for a file gives them.")
    listed = [trusted] if isinstance(trusted, str) or callable(trusted) else trusted or []
    allowed = {code if isinstance(code, str) else name_of(code) for code in listed}

    def check_trust(names: list[str]) -> None:
        if refused := sorted(filterfalse(is_trusted, set(names) - allowed)):
            raise ModelFileError(
                f"{path} holds types that are not trusted: {', '.join(refused)}. Loading imports "
                f"them and may call them. If you know them to be safe, pass trusted={refused}."
            )

    with _opened(path) as (archive, header):
        sklearn_version = header["versions"]["scikit-learn"]
        if header["format"] == 1:
            from skmlx.persistence._format1 import read_format1

            model = read_format1(archive, sklearn_version, check_trust)
        else:
            model = _read(archive, sklearn_version, check_trust)
        check_bounds(model)
    return model


def read_metadata(path: str | PathLike) -> dict[str, Any]:
    """Return the `metadata` that was saved with a model, without loading the model."""
    with _opened(path) as (_, header):
        return dict(header["metadata"])


@contextmanager
def _opened(path: str | PathLike) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    """Check the header, and report whatever goes wrong in the block as a fault of the file."""
    with Path(path).expanduser().open("rb") as file:
        not_a_model = ModelFileError(
            f"{path} is not a skmlx model file. Write one with skmlx.save; pickle and joblib "
            "files are never opened, since they can run code."
        )
        if file.read(2) != b"PK":
            raise not_a_model
        written_by = ""
        try:
            archive = ZipFile(file)
            if _HEADER not in archive.namelist():
                raise not_a_model
            size = sum(member.file_size for member in archive.infolist())
            check_memory(2 * size, f"Loading {path}", "Use a machine with more memory.")
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT:
                raise ModelFileError(
                    f"{path} has format {header['format']}, which is newer than the format "
                    f"{FORMAT} that skmlx {__version__} reads. Upgrade skmlx."
                )
            versions = ", ".join(f"{name} {number}" for name, number in header["versions"].items())
            written_by = f" It was written with {versions}."
            yield archive, header
        except (ModelFileError, TooLargeError, Warning):  # a filter may have made a warning fatal
            raise
        except VersionError as error:
            raise ModelFileError(f"{path} {error}{written_by}") from None
        except ImportError as error:
            raise ModelFileError(
                f"{path} needs code that is not installed: {error}. Install it, or the versions "
                f"that wrote the file.{written_by}"
            ) from error
        except Exception as error:
            # A damaged archive can make skops and the stored classes fail in any way.
            raise ModelFileError(
                f"{path} is truncated or damaged, or needs other library versions ({error}). "
                f"Get a new copy, or install the versions that wrote it.{written_by}"
            ) from error


def _read(archive: ZipFile, sklearn_version: str, check_trust: Callable[[list[str]], None]) -> Any:
    document = json.loads(archive.read(_MODEL))
    names = _names_in(document["nodes"])
    if SKOPS_SCHEMA in archive.namelist():
        # One check of all names, so that a refusal lists everything that must be trusted.
        foreign = load_foreign(archive, sklearn_version, lambda more: check_trust(names + more))
    else:
        check_trust(names)
        foreign = []
    return Reader(archive, document["nodes"], foreign).decode(document["model"])


def _names_in(nodes: list[dict[str, Any]]) -> list[str]:
    return list({node[key] for node in nodes for key in ("type", "code") if key in node})


def _add_member(archive: ZipFile, name: str, content: bytes) -> None:
    # Trees and names shrink severalfold; weights hardly do, and would take seconds.
    start = max(0, (len(content) - _SAMPLE_BYTES) // 2)
    sample = memoryview(content)[start : start + _SAMPLE_BYTES]
    is_small = len(content) <= _SAMPLE_BYTES
    shrinks = is_small or len(zlib.compress(sample, 1)) < 0.7 * len(sample)
    archive.writestr(name, content, ZIP_DEFLATED if shrinks else ZIP_STORED, compresslevel=1)
