"""Shots and samples depend on their seeds alone, and never give an item away."""

from collections import Counter

import pytest

from promptbench_sg import InputError
from promptbench_sg.core.task import Example, Task
from promptbench_sg.planning.material import sample
from promptbench_sg.prompting.shots import Pool

TASK = Task("toy", ("accuracy",), labels=("a", "b", "c"))
EXAMPLES = [
    Example(
        str(n), {"text": f"common word{n % 20} more{n}"}, "abbbbbbbbc"[n % 10], group=str(n // 2)
    )
    for n in range(100)
]
OTHER = Example("x", {"text": "word7 more47"})


def ids(count, sampler="random", seed=0, item=OTHER, per_item=False, same=False, named=()):
    return [
        shot.id
        for shot in Pool(TASK, EXAMPLES, same).picker(count, sampler, seed, per_item, named)(item)
    ]


def test_the_draws_are_pinned():
    """They are part of every prompt, and so of every cache key."""
    assert ids(4) == ["92", "82", "77", "37"]
    assert ids(4, "balanced") == ["82", "92", "29", "10"]
    assert ids(2, per_item=True) == ["69", "73"]
    assert [item.example.id for item in sample(TASK, EXAMPLES, 0, 3)] == ["16", "17", "76", "77"]


def test_shots_are_shared_and_nested_unless_asked_otherwise():
    assert ids(3) == ids(8, item=EXAMPLES[0])[:3] != ids(3, seed=1)
    assert ids(3, per_item=True) != ids(3, per_item=True, item=EXAMPLES[0])
    assert ids(3, "first") == ["0", "1", "2"]
    assert ids(2, named=["9", "4"]) == ["9", "4"]


def test_balanced_is_even_as_far_as_the_pool_allows():
    def labels(count):
        return sorted(Counter(EXAMPLES[int(n)].gold for n in ids(count, "balanced")).values())

    assert (labels(6), labels(7), labels(40)) == ([2, 2, 2], [2, 2, 3], [10, 10, 20])


def test_similar_puts_the_closest_first():
    assert ids(3, "similar") == ["47", "7", "27"]
    assert ids(2, "similar", item=Example("y", {"text": "?"})) == ["0", "1"]


@pytest.mark.parametrize("sampler", ["random", "balanced", "first", "similar"])
def test_an_item_never_sees_itself_or_its_cluster(sampler):
    pick = Pool(TASK, EXAMPLES, holds_the_items=True).picker(6, sampler, 0, False)
    for item in EXAMPLES:
        assert len(pick(item)) == 6
        assert item.cluster not in {shot.cluster for shot in pick(item)}


def test_asking_for_too_much_is_an_error():
    with pytest.raises(InputError, match="only 100"):
        ids(101)
    with pytest.raises(InputError, match="id 500"):
        ids(1, named=["500"])


def test_a_limit_takes_whole_groups_in_file_order_and_nests():
    small, large, other = (
        [int(item.example.id) for item in sample(TASK, EXAMPLES, seed, limit)]
        for seed, limit in ((0, 5), (0, 20), (1, 5))
    )
    assert len(small) == 6
    assert small == sorted(small) != other
    assert set(small) < set(large)
    assert all(n ^ 1 in small for n in small)
