"""Shots and samples depend on their seeds alone, and never give an item away."""

from collections import Counter
from itertools import zip_longest

import pytest

from promptbench_sg import InputError
from promptbench_sg.core.hashing import permutation
from promptbench_sg.core.task import Example, Task
from promptbench_sg.planning.material import sample
from promptbench_sg.prompting.shots import ShotPool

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
        for shot in ShotPool(TASK, EXAMPLES, same).picker(count, sampler, seed, per_item, named)(
            item
        )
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
    pick = ShotPool(TASK, EXAMPLES, holds_the_items=True).picker(6, sampler, 0, False)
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


def balanced_by_scanning(examples, labels, count, key):
    """The plain way, which walks through the whole permutation."""
    order = [examples[at] for at in permutation(len(examples), "shots", key)]
    groups = [
        [each for each in order if each.gold == labels[at] and each.id != key[2]]
        for at in permutation(len(labels), "labels", key)
    ]
    shots = [each for turn in zip_longest(*groups) for each in turn if each][:count]
    return tuple(shots[at] for at in permutation(count, "mix", key))


@pytest.mark.parametrize("count", [1, 3, 7, 30])
def test_rare_labels_are_looked_up_and_give_the_shots_of_a_scan(count):
    task = Task("toy", ("accuracy",), labels=("common", "few", "one", "absent", "some"))
    rare = {3: "few", 400: "few", 401: "few", 599: "few", 77: "one"}
    examples = [
        Example(str(n), {"text": str(n)}, rare.get(n, "common" if n % 40 else "some"))
        for n in range(600)
    ]
    pick = ShotPool(task, examples, holds_the_items=True).picker(count, "balanced", 0, True)
    for item in examples[::7]:
        assert pick(item) == balanced_by_scanning(examples, task.labels, count, (0, "toy", item.id))


def test_a_rare_label_does_not_make_each_item_read_the_pool():
    class Counted(list):
        reads = 0

        def __getitem__(self, index):
            Counted.reads += 1
            return super().__getitem__(index)

    examples = Counted(
        Example(str(n), {"n": n}, "c" if n < 2 else "ab"[n % 2]) for n in range(5000)
    )
    pick = ShotPool(TASK, examples, holds_the_items=True).picker(3, "balanced", 0, True)
    assert all({shot.gold for shot in pick(item)} == {*"abc"} for item in list(examples)[:50])
    assert Counted.reads < 50 * 100
