import pytest

from skmlx._runtime.atomic import atomic_write


def test_two_exclusive_writers_of_one_path_lose_nothing(tmp_path):
    path = tmp_path / "out.csv"
    with pytest.raises(FileExistsError) as refusal, atomic_write(path, exclusive=True) as slow:
        slow.write(b"slow")
        with atomic_write(path, exclusive=True) as quick:
            quick.write(b"quick")
    [spare] = set(tmp_path.iterdir()) - {path}
    assert (path.read_bytes(), spare.read_bytes()) == (b"quick", b"slow")
    assert spare.name in str(refusal.value)
