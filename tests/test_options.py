import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skmlx._runtime.display import shown
from skmlx._runtime.options import in_shell_words, option


@pytest.mark.parametrize(
    ("name", "value", "flag"),
    [
        ("blank", "off", "--blank off"),
        ("minus_one", None, "--minus-one"),
        ("header", True, "--header"),
        ("header", False, "--no-header"),
        ("cut", 0.5, "--cut 0.5"),
        ("ignore", ["id", "created at"], "--ignore 'id,created at'"),
    ],
)
def test_an_option_becomes_the_flag_of_its_name(name, value, flag):
    message = f"The file's cell is odd. Pass {option(name, value)}, as the users' guide says."
    expected = f"The file's cell is odd. Pass `{flag}`, as the users' guide says."
    assert in_shell_words(message, [name]) == expected


def test_quoted_cells_and_options_that_the_command_lacks_stay_as_they_are():
    message = f"It holds {shown('use `sep=1` here')}. Pass {option('cv', 3)}."
    assert in_shell_words(message, ["sep"]) == message


@settings(derandomize=True, max_examples=60)
@given(st.text())
def test_a_shell_reads_the_value_back(value):
    flag = in_shell_words(option("sep", value), ["sep"])[1:-1]
    assert shlex.split(flag) == ["--sep", value]
