"""A model file is a skops archive with one more member, which holds versions and metadata."""

import io
import json
import platform
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import skops.io

from skmlx import __version__
from skmlx._runtime.atomic import atomic_write
from skmlx._runtime.memory import TooLargeError, check_memory
from skmlx.persistence._bounds import check_bounds
from skmlx.persistence._packing import storable
from skmlx.persistence._trust import is_trusted, type_name

FORMAT = 1

_HEADER = "skmlx.json"
_LIBRARIES = ["numpy", "scikit-learn", "scipy", "skops"]


class ModelFileError(ValueError):
    """A model file is damaged, foreign or too new, or holds a type that is not trusted."""


def save(model: Any, path: str | PathLike, *, metadata: dict[str, Any] | None = None) -> None:
    """Write a model to a file. One that is already there is replaced only by a complete one.

    Parameters
    ----------
    model : estimator
        Any skmlx estimator, or a scikit-learn pipeline or search around one.
    path : str or path
        The file; ``.skmlx`` is the usual ending.
    metadata : dict, default=None
        Anything that JSON can hold, to keep with the model. `read_metadata` returns it.

    Raises
    ------
    TypeError
        If the model holds something that could not be loaded again, such as a lambda.
    """
    if isinstance(model, str | PathLike):
        raise TypeError("save takes the model first and then the path.")
    versions = {"skmlx": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    header = json.dumps({"format": FORMAT, "versions": versions, "metadata": metadata or {}})
    with atomic_write(path) as file, ZipFile(file, "w") as archive:
        archive.writestr(_HEADER, header, ZIP_DEFLATED)
        with ZipFile(io.BytesIO(skops.io.dumps(storable(model)))) as stored:
            for name in stored.namelist():
                content = stored.read(name)
                archive.writestr(name, content, _compression(content), compresslevel=1)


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
        If the file is damaged, foreign or newer than this release, or holds other types.
    """
    if isinstance(trusted, bool):
        raise TypeError("trusted lists types or their names. The error for a file gives them.")
    allowed = set(map(type_name, [trusted] if isinstance(trusted, str | type) else trusted or []))
    with _opened(path) as (file, _):
        names = skops.io.get_untrusted_types(file=file)
        if refused := [name for name in names if name not in allowed and not is_trusted(name)]:
            raise ModelFileError(
                f"{path} holds types that are not trusted: {', '.join(refused)}. Loading imports "
                f"them and may call them. If you know them to be safe, pass trusted={refused}."
            )
        model = skops.io.load(file, trusted=names)
        check_bounds(model)
    return model


def read_metadata(path: str | PathLike) -> dict[str, Any]:
    """Return the `metadata` that was saved with a model, without loading the model."""
    with _opened(path) as (_, header):
        return dict(header["metadata"])


@contextmanager
def _opened(path: str | PathLike) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Check the header, and report whatever goes wrong in the block as a fault of the file."""
    with Path(path).expanduser().open("rb") as file:
        foreign = ModelFileError(
            f"{path} is not a skmlx model file. Write one with skmlx.save; pickle and joblib "
            "files are never opened, since they can run code."
        )
        if file.read(2) != b"PK":
            raise foreign
        written_by = ""
        try:
            archive = ZipFile(file)
            if _HEADER not in archive.namelist():
                raise foreign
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
            yield file, header
        except (ModelFileError, TooLargeError):
            raise
        except ImportError as error:
            raise ModelFileError(
                f"{path} needs code that is not installed: {error}.{written_by}"
            ) from error
        except Exception as error:
            # A damaged archive can make skops and the stored classes fail in any way.
            raise ModelFileError(
                f"{path} is truncated or damaged ({error}). Get a new copy.{written_by}"
            ) from error


def _compression(content: bytes) -> int:
    """Trees and names shrink severalfold; weights hardly do, and would take seconds."""
    sample = memoryview(content)[max(0, len(content) // 2 - 2**15) :][: 2**16]
    return ZIP_DEFLATED if len(zlib.compress(sample, 1)) < 0.7 * len(sample) else ZIP_STORED
