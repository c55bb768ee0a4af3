"""Timing, peer environments and tables for the benchmark scripts."""

import pickle
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def best_time(run, seconds=1.0, repeats=7):
    """Return the shortest time of `run()`, and its result.

    The call is repeated until `seconds` have passed, so the minimum leaves out compilation and
    the start of worker processes. Warm those up first if one call takes longer than that.
    """
    times = []
    while len(times) < repeats and sum(times) < seconds:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(list(ratios)))))


def run_peer(peer, function, **arguments):
    """Call `function` of ``peers/<peer>_adapter.py`` in the environment of ``peers/<peer>.txt``.

    Peers need library versions of their own, so arguments and results should be built-in types,
    arrays and sparse matrices. The adapter does its own timing, with `best_time`.
    """
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange.pickle")
        exchange.write_bytes(pickle.dumps(_pack(arguments)))
        command = [peer_python(peer), "-m", "benchmarks._measure", peer, function, exchange]
        subprocess.run(command, cwd=HERE.parent, check=True, stdout=subprocess.DEVNULL)
        return _unpack(pickle.loads(exchange.read_bytes()))


def peer_python(peer):
    """Install a peer, unless that is done, and return the Python that has it."""
    folder, requirements = HERE / ".environments" / peer, HERE / "peers" / f"{peer}.txt"
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True)
        installed.write_text(requirements.read_text())
    return python


def print_table(rows):
    """Print dicts with equal keys as a Markdown table, each as soon as it comes."""
    for position, row in enumerate(rows):
        if position == 0:
            print("|", " | ".join(row), "|")
            print("|---" * len(row) + "|")
        cells = (
            f"{value:.3g}" if isinstance(value, float) else str(value) for value in row.values()
        )
        print("|", " | ".join(cells), "|", flush=True)
    print()


def _pack(value):
    """Reduce arrays and sparse matrices to built-in types; their pickles differ by version."""
    if hasattr(value, "tocsr"):
        value = value.tocsr()
        return ("csr", _pack([value.data, value.indices, value.indptr]), value.shape)
    if isinstance(value, np.ndarray):
        return ("array", value.tobytes(), value.dtype.str, value.shape)
    if isinstance(value, dict):
        return {key: _pack(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_pack(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value):
    from scipy import sparse

    match value:
        case tuple(("csr", parts, shape)):
            return sparse.csr_matrix(tuple(_unpack(parts)), shape=shape)
        case tuple(("array", content, dtype, shape)):
            return np.frombuffer(content, dtype).reshape(shape).copy()
        case dict():
            return {key: _unpack(item) for key, item in value.items()}
        case list():
            return [_unpack(item) for item in value]
    return value


if __name__ == "__main__":
    from importlib import import_module

    peer, function, exchange = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    call = getattr(import_module(f"benchmarks.peers.{peer}_adapter"), function)
    exchange.write_bytes(pickle.dumps(_pack(call(**_unpack(pickle.loads(exchange.read_bytes()))))))
