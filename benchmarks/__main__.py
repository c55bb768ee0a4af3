"""Run every benchmark, each in a process of its own: ``python -m benchmarks [SCRIPT...]``."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def ratios(output):
    """Yield the ratio and the name of each row in those printed tables that have a ratio."""
    header = []
    for line in output.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if not (cells and header):
            header = cells
        elif cells[0] != "---":
            for title, cell in zip(header, cells, strict=True):
                if title.endswith(("ratio", "speed-up", "/ ours")) and cell:
                    # Some tables name a row in their second column too.
                    more = [cells[1]] if header[1] in ("metric", "model") else []
                    yield float(cell), ", ".join([cells[0], *more, title]).removesuffix(", ratio")


def main(*names):
    found, failed = [], []
    for name in names or sorted(path.stem for path in HERE.glob("[a-z]*.py")):
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        run = subprocess.run(command, cwd=HERE.parent, stdout=subprocess.PIPE, text=True)
        print(f"# {name}\n\n{run.stdout}", flush=True)
        found += [(ratio, f"{name}: {work}") for ratio, work in ratios(run.stdout)]
        if run.returncode:
            failed.append(name)
    print("# Ratios to the fastest peer, worst first\n")
    for ratio, work in sorted(found):
        print(f"{ratio:8.2f}  {work}")
    if failed:
        sys.exit(f"The list is incomplete, because these scripts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
