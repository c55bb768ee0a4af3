from pathlib import Path

from skmlx.datasets._arff import read_arff
from skmlx.datasets._dataset import Dataset
from skmlx.datasets._request import Columns, Request
from skmlx.datasets._source import Source


def load_file(
    path: str | Path, labels: Columns = None, *, ignore: Columns = None, like: Dataset | None = None
) -> Dataset:
    """Read a data set from an ARFF file."""
    return next(read_arff(Request(Source(Path(path)), labels, ignore, like and like.layout)))
