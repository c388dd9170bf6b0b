"""The largest pod, and the size choices, against a real scheduler."""

import pytest

from capacity.planning.sandboxes import Sandbox

OVERHEAD = {"cpu": 250, "memory": 160 * 2**20}


SANDBOXES = [pytest.param(None, id="plain"), pytest.param(Sandbox("kata", OVERHEAD), id="with-overhead")]


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_the_largest_pod_is_scheduled_and_a_millicore_or_a_byte_more_is_not(bench, sandbox):
    largest = bench.plan(sandbox).largest_pod
    cpu, memory = largest["cpu"], largest["memory"]
    assert not bench.is_scheduled("a-millicore-more", cpu + 1, memory, sandbox)
    assert not bench.is_scheduled("a-byte-more", cpu, memory + 1, sandbox)
    assert bench.is_scheduled("largest", cpu, memory, sandbox)


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_choice_packs_as_many_pods_as_it_says(bench, sandbox):
    (choice,) = [each for each in bench.plan(sandbox).choices if each.pods_per_node == 4]
    placed = [bench.is_scheduled(f"user-{n}", choice.cpu, choice.memory, sandbox) for n in range(5)]
    assert placed == [True, True, True, True, False]
