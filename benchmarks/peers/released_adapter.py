"""skmlx 0.1.0, taken from git; runs in the environment of ``released.txt``."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

from benchmarks._measure import HERE

COMMIT = "eda6582"


def tagger(texts, Y, names, test_texts):
    source = Path(sys.prefix, COMMIT)
    if not source.exists():
        command = ["git", "archive", "--format=zip", COMMIT, "skmlx"]
        zipfile.ZipFile(io.BytesIO(subprocess.check_output(command, cwd=HERE.parent))).extractall(
            source
        )
    # Ahead of the working directory, which holds today's package.
    sys.path.insert(0, str(source))
    from benchmarks import _auto_timing

    assert Path(_auto_timing.skmlx.__file__).is_relative_to(source)
    return _auto_timing.tagger(texts, Y, names, test_texts)
