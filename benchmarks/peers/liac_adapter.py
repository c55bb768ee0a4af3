"""liac-arff, with the faster of its settings for each kind of file."""

import bz2
import gzip
from pathlib import Path

import arff

from benchmarks._measure import best_time


def time_loading(path, is_sparse):
    """Time parsing alone: making a matrix of the lists that it returns is not counted."""
    opener = {".gz": gzip.open, ".bz2": bz2.open}.get(Path(path).suffix, open)

    def load(return_type):
        with opener(path, "rt") as file:
            return arff.load(file, encode_nominal=True, return_type=return_type)

    forms = [arff.COO, arff.LOD] if is_sparse else [arff.DENSE]
    return min(best_time(lambda form=form: load(form))[0] for form in forms)
