import re
import threading
import time

import pytest

from skmlx._runtime.progress import showing_progress, step, tracked


def wait_for_line(capsys):
    for _ in range(3000):
        if line := capsys.readouterr().err:
            return line
        time.sleep(0.01)
    raise AssertionError("no progress was shown")


def test_nested_steps_are_shown_with_their_counts(capsys):
    with showing_progress(delay=0.2), step("Training"), step("Folds", total=5) as folds:
        folds.advance(2)
        line = wait_for_line(capsys)
        while "2 of" not in line:
            line = wait_for_line(capsys)
    assert re.search(r"\[0:\d\d\] Training: Folds \(2 of 5\)\n", line)


@pytest.mark.parametrize("settings", [{"verbose": False}, {"delay": 600}])
def test_quiet_or_short_work_shows_nothing(capsys, settings):
    with showing_progress(**settings):
        assert list(tracked("abc", "Letters", 3)) == ["a", "b", "c"]
    assert capsys.readouterr().err == ""


def test_an_error_ends_the_display():
    before = threading.active_count()
    with pytest.raises(KeyError), showing_progress(), step("Failing"):
        raise KeyError
    assert threading.active_count() <= before
