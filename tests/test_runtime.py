"""The cache of compiled kernels, and the limits on memory."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from skmlx._runtime import jit, memory


def test_a_change_to_any_source_of_a_kernel_compiles_it_again(tmp_path):
    files = {
        "_kernels/lanes.py": "SHARED = 1",
        "learner/sizes.py": "OWN = 10",
        "learner/loop.py": (
            "from _kernels.lanes import SHARED\n"
            "from _runtime.jit import kernel\n"
            "from learner.sizes import OWN\n"
            "@kernel\n"
            "def add(): return SHARED + OWN"
        ),
        "_runtime/__init__.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copy(jit.__file__, tmp_path / "_runtime")

    def result_and_cache_hits():
        code = "from learner.loop import add; print(add(), len(add.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path).split()

    assert result_and_cache_hits() == [b"11", b"0"]
    assert result_and_cache_hits() == [b"11", b"1"]
    (tmp_path / "_kernels/lanes.py").write_text("SHARED = 2")
    assert result_and_cache_hits() == [b"12", b"0"]
    (tmp_path / "learner/sizes.py").write_text("OWN = 20")
    assert result_and_cache_hits() == [b"22", b"0"]


V1, V2 = "memory.limit_in_bytes", "memory.max"
LAYOUTS = {
    "v2 container": ("0::/", {V2: 500}),
    "v2 systemd": (
        "0::/user.slice/job.scope",
        {f"user.slice/{V2}": 900, f"user.slice/job.scope/{V2}": 500, f"other.slice/{V2}": 1},
    ),
    "v2 Slurm": ("0::/job_7/step_0", {f"job_7/{V2}": 500, f"job_7/step_0/{V2}": "max"}),
    "v1 container": ("4:memory:/docker/abc", {f"memory/{V1}": 500}),
    "v1 Slurm": (
        "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n1:name=systemd:/other\n0::/other",
        {
            f"memory/slurm/job_7/{V1}": 500,
            f"memory/slurm/job_7/step_0/{V1}": 9223372036854771712,
            f"memory/other/{V1}": 1,
        },
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tightest_limit_of_a_control_group_is_seen(tmp_path, layout):
    membership, limits = LAYOUTS[layout]
    files = {Path("sys/fs/cgroup", name): limit for name, limit in limits.items()}
    for name, content in {"proc/self/cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert min(memory._cgroup_limits(tmp_path)) == 500


def test_without_control_groups_there_is_no_limit(tmp_path):
    assert memory._cgroup_limits(tmp_path) == []


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_a_request_beyond_the_control_group_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "_cgroup_limits", lambda root: [10**8])
    with pytest.raises(MemoryError, match=r"0\.2 GB"):
        memory.check_memory(2e8, "A table", "Use less.")
