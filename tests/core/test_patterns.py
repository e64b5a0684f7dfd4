import pytest

from promptbench_sg import InputError
from promptbench_sg.core.patterns import UserPattern


@pytest.mark.parametrize("written", [r"(a+)+$", r"(a|aa)+$", r"(a|a)*b", r"(.*a){12}c"])
def test_a_pattern_that_backtracks_ends_either_way(written):
    try:
        assert UserPattern(written).first("a" * 5000 + "!") is None
    except InputError as error:
        assert "takes too long" in str(error)


def test_searches_that_are_each_a_little_slow_share_one_allowance():
    pattern = UserPattern(r"(a|aa)+$")
    with pytest.raises(InputError, match="takes too long"):
        for _ in range(100_000):
            pattern.all("a" * 24 + "!")


@pytest.mark.parametrize("written", ["a{999999999}", "((a{999}){999}){999}", "a" * 20_000])
def test_a_pattern_that_is_huge_when_written_out_is_refused(written):
    with pytest.raises(InputError, match="too long, or counts too many"):
        UserPattern(written)


def test_an_ordinary_pattern_never_runs_out_of_time():
    pattern = UserPattern(r"(?i)answer: (\w{1,8})-(\d{4})")
    assert {pattern.first("ANSWER: x-2020")[2] for _ in range(50_000)} == {"2020"}
    with pytest.raises(InputError, match="not a valid regular expression"):
        UserPattern("(")
