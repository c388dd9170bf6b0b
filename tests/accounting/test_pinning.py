import pytest
from msgspec.structs import replace

from capacity.accounting.cpu_sets import format_cpu_set
from capacity.accounting.cpu_sets import parse_cpu_set as ids
from capacity.accounting.exclusive import Pinning, cpu_split, running_eligible_cpus
from capacity.accounting.footprint import footprint
from capacity.accounting.node_report import Assignment, Checkpoint, Device, ListedPod, MemoryBlock, NodeReport
from capacity.accounting.objects import Node
from capacity.accounting.pinning import bind, join
from capacity.accounting.pods import Container, Owner, Pod, Requirements, Shape
from capacity.kube.decode.wire import made_up_uid

TAKEN = 1000


def container(name, cpu, role="app", limit=None):
    return Container(name, role, {"cpu": cpu, "memory": 1000}, {"cpu": limit or cpu, "memory": 1000})


def pod(name, *containers, shape=None, **fields):
    fields = {"uid": f"uid-{name}", "phase": "Running", "created": 500} | fields
    return Pod(namespace="ns", name=name, shape=Shape(containers, **shape or {}), node="n", **fields)


def listed(name, **containers):
    return ListedPod("ns", name, {key: Assignment(ids(text)) for key, text in containers.items()})


def report(*pods, allocatable="1-7", checkpoint=None):
    return NodeReport(
        "n", TAKEN, pods, None if allocatable is None else Assignment(ids(allocatable)), checkpoint
    )


def node(version="v1.34.3", cpus=8):
    return Node(uid="n", name="n", capacity={"cpu": cpus * 1000}, kubelet_version=version)


def state(default, entries):
    sets = {uid: {name: ids(text) for name, text in entry.items()} for uid, entry in entries.items()}
    return Checkpoint("static", ids(default), sets)


def split(one, pinnings):
    request, eligible = footprint(one.shape).requests["cpu"], running_eligible_cpus(one.shape)
    return cpu_split(request=request, eligible=eligible, pinning=pinnings.get(one.uid), is_bound=True)


PINNED = pod("p", container("main", 2000))
BIG_INIT = pod("p", container("setup", 3000, "init"), container("main", 1000))
WHOLE = Requirements({"cpu": 2000, "memory": 1000}, {"cpu": 2000, "memory": 1000})
POD_LEVEL = pod("p", Container("main"), shape={"pod_level": WHOLE})


@pytest.mark.parametrize(
    ("one", "answer", "exclusive", "shared"),
    [
        pytest.param(
            pod("p", container("a", 4000), container("b", 300)), listed("p", a="1-4", b=""), 4, 300,
            id="decided-per-container",
        ),
        pytest.param(
            pod("p", container("a", 2000), container("b", 500), shape={"overhead": {"cpu": 250}}),
            listed("p", a="1-2", b=""), 2, 750, id="overhead-is-shared",
        ),
        pytest.param(pod("p", container("main", 1500)), listed("p", main=""), 0, 1500, id="fractional"),
        pytest.param(
            pod("p", container("main", 2000, limit=3000)), listed("p", main=""), 0, 2000, id="burstable",
        ),
        pytest.param(POD_LEVEL, listed("p", main=""), 0, 2000, id="pod-level"),
        pytest.param(
            POD_LEVEL, replace(listed("p", main="1"), cpu_ids=(1, 2)), 2, 0, id="pod-wide-set-overlaps",
        ),
    ],
)  # fmt: skip
def test_split_of_one_pod(one, answer, exclusive, shared):
    _, pinnings = join(report(answer), [one], node())
    assert split(one, pinnings) == (exclusive, 0, shared, False)


@pytest.mark.parametrize("allocatable", ["1-7", None])
@pytest.mark.parametrize("known", [node("v1.21.2"), node("")])
def test_an_old_kubelet_lists_the_pool_for_shared_and_finished_containers(known, allocatable):
    pods = [PINNED, pod("f", container("main", 1500)), pod("b", container("main", 6000, limit=7000))]
    answers = [listed("p", main="2-3"), *(listed(name, main="0-1,4-7") for name in ("f", "b", "finished"))]
    cpus, pinnings = join(report(*answers, allocatable=allocatable), pods, known)
    assert pinnings == {"uid-p": Pinning({"main": (2, 3)})}
    assert (cpus.exclusive_cpu_ids, cpus.shared_cpu_ids, cpus.unmatched_cpu_ids) == (
        (2, 3),
        ids("0-1,4-7"),
        (),
    )


def test_a_pool_as_large_as_the_request_is_still_the_pool():
    _, pinnings = join(report(listed("p", main="0,7")), [PINNED], node("v1.21.2"))
    assert pinnings == {"uid-p": Pinning()}


def test_a_pinned_set_counts_even_if_the_pool_overlaps_it():
    answer = report(listed("p", main="2-3"), listed("s", main="0-7"))
    assert join(answer, [PINNED], node("v1.21.2"))[1] == {"uid-p": Pinning({"main": (2, 3)})}


def test_a_finished_pod_holds_neither_cpus_nor_memory():
    given = {"main": Assignment((2, 3), memory=(MemoryBlock("memory", 1 << 30, (0,)),))}
    answer = report(ListedPod("ns", "done", given), ListedPod("ns", "p", given))
    done = pod("done", container("main", 2000), phase="Succeeded")
    cpus, pinnings = join(answer, [done, PINNED], node("v1.33.0"))
    assert list(pinnings) == ["uid-p"]
    assert [(each.name, each.containers) for each in cpus.holders] == [("p", given)]
    assert (cpus.exclusive_cpu_ids, cpus.unmatched_cpu_ids) == ((2, 3), ())


OLD = report(listed("p", main="2-3"))


@pytest.mark.parametrize(
    ("answer", "heir"),
    [
        pytest.param(OLD, replace(PINNED, created=TAKEN + 1), id="created-later"),
        pytest.param(OLD, replace(PINNED, created=TAKEN), id="created-in-the-same-second"),
        pytest.param(OLD, replace(PINNED, scheduled=TAKEN + 1), id="scheduled-later"),
        pytest.param(OLD, pod("p", container("main", 3000)), id="asks-for-another-number"),
        pytest.param(OLD, pod("p", container("main", 1500)), id="not-eligible"),
        pytest.param(bind(OLD, [replace(PINNED, uid="old")]), PINNED, id="bound-to-another-uid"),
        pytest.param(bind(OLD, []), PINNED, id="bound-when-the-name-was-free"),
        pytest.param(
            replace(OLD, checkpoint=state("0-1,4-7", {"old": {"main": "2-3"}})), PINNED, id="checkpoint"
        ),
        pytest.param(report(listed("p", main="2-3"), listed("p", main="2-3")), PINNED, id="listed-twice"),
    ],
)
def test_a_reused_name_inherits_nothing_and_its_cpus_are_not_free(answer, heir):
    cpus, pinnings = join(answer, [heir], node())
    assert (pinnings, cpus.exclusive_cpu_ids, cpus.unmatched_cpu_ids) == ({}, (), (2, 3))
    assert cpus.pinnable() == (5, 5)


def test_the_checkpoints_uid_outweighs_a_skewed_clock():
    answer = replace(OLD, checkpoint=state("0-1,4-7", {"uid-p": {"main": "2-3"}}))
    assert join(answer, [replace(PINNED, created=TAKEN + 900)], node())[1] == {
        "uid-p": Pinning({"main": (2, 3)})
    }


@pytest.mark.parametrize(("kind", "answered"), [("DaemonSet", ["uid-p"]), ("StatefulSet", [])])
def test_a_listed_random_name_shows_that_the_clock_was_slow(kind, answered):
    witness = pod("w-x7k2p", container("main", 100), created=TAKEN + 900, owner=Owner(kind, "w"))
    answer = report(listed("p", main="2-3"), listed("w-x7k2p", main=""))
    assert list(join(answer, [replace(PINNED, created=TAKEN + 800), witness], node())[1]) == answered


def test_a_pod_that_is_listed_but_not_admitted_has_no_answer_yet():
    assert join(report(listed("p", main="")), [replace(PINNED, phase="Pending")], node())[1] == {}


@pytest.mark.parametrize(
    ("uid", "one"),
    [("uid-p", BIG_INIT), ("hash", replace(BIG_INIT, annotations={"kubernetes.io/config.mirror": "hash"}))],
    ids=["ordinary", "static-pod"],
)
def test_init_held_cpus_are_exact_with_the_checkpoint(uid, one):
    checkpoint = state("0,4-7", {uid: {"setup": "1-3", "main": "2"}})
    cpus, pinnings = join(report(listed("p", main="2"), checkpoint=checkpoint), [one], node())
    assert split(one, pinnings) == (1, 2, 0, False)
    assert (cpus.init_held_cpu_ids, cpus.init_held_cpus_max, cpus.pinnable()) == ((1, 3), 2, (4, 4))


def test_init_held_cpus_are_an_upper_bound_without_it():
    cpus, pinnings = join(report(listed("p", main="2")), [BIG_INIT], node())
    assert split(BIG_INIT, pinnings) == (1, 0, 2000, False)
    assert (cpus.init_held_cpu_ids, cpus.init_held_cpus_max, cpus.pinnable()) == (None, 3, (3, 6))


@pytest.mark.parametrize(("default", "size", "strict"), [("0,5-8,12-15", 9, False), ("5-7,12-15", 7, True)])
def test_the_pool_has_the_reserved_cpus_unless_reservation_is_strict(default, size, strict):
    pods = [BIG_INIT, pod("q", container("main", 4000))]
    checkpoint = state(default, {"uid-p": {"setup": "3,10-11", "main": "10"}, "uid-q": {"main": "1-2,4,9"}})
    answer = report(
        listed("p", main="10"), listed("q", main="1-2,4,9"), allocatable="1-7,9-15", checkpoint=checkpoint
    )
    cpus, _ = join(answer, pods, node(cpus=16))
    assert (len(cpus.shared_cpu_ids), cpus.reserved_cpu_ids, cpus.pinnable()) == (size, (0, 8), (7, 7))
    assert cpus.strict_reservation is strict


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(report(listed("p", main=""), allocatable=""), id="nothing-allocatable"),
        pytest.param(report(listed("p", main=""), allocatable=None), id="eligible-got-nothing"),
        pytest.param(report(allocatable=None, checkpoint=Checkpoint("none")), id="checkpoint"),
    ],
)
def test_policy_none_pins_nothing_even_for_a_pod_newer_than_the_report(answer):
    cpus, pinnings = join(answer, [PINNED, pod("new", container("main", 1000), created=TAKEN + 5)], node())
    assert pinnings == {"uid-p": Pinning(), "uid-new": Pinning()}
    assert (cpus.policy, cpus.shared_cpu_ids, cpus.reserved_cpu_ids, cpus.pinnable()) == (
        "none",
        ids("0-7"),
        None,
        (0, 0),
    )


def test_an_old_kubelet_with_nothing_eligible_does_not_reveal_its_policy():
    cpus, _ = join(report(listed("p", main=""), allocatable=None), [pod("p", container("main", 100))], node())
    assert (cpus.policy, cpus.reserved_cpu_ids, cpus.pinnable()) == ("", None, None)


@pytest.mark.parametrize(
    ("known", "allocatable"), [(None, "1-7"), (node(cpus=8), "2-3,8-11")], ids=["node-gone", "offline-cpus"]
)
def test_ids_are_not_guessed(known, allocatable):
    cpus, _ = join(report(listed("p", main="2-3"), allocatable=allocatable), [PINNED], known)
    assert (cpus.exclusive_cpu_ids, cpus.reserved_cpu_ids, cpus.shared_cpu_ids) == ((2, 3), None, None)


@pytest.mark.parametrize("allocatable", ["1-7", ""], ids=["static", "none"])
def test_a_shared_pod_keeps_its_devices(allocatable):
    given = {"main": Assignment(devices=(Device("nvidia.com/gpu", ("GPU-a",), (1,)),))}
    answer = report(ListedPod("ns", "p", given), allocatable=allocatable)
    cpus, pinnings = join(answer, [pod("p", container("main", 100))], node())
    assert (pinnings, cpus.holders[0].containers) == ({}, given)


def test_a_heartbeat_or_a_new_shared_pod_changes_nothing():
    later = replace(report(listed("p", main="2-3"), listed("s", main="")), taken=TAKEN + 60)
    assert join(later, [pod("s", container("main", 100)), PINNED], node()) == join(OLD, [PINNED], node())


@pytest.mark.parametrize(("cpus", "text"), [((), ""), ((3,), "3"), ((12, 0, 5, 6, 7, 13), "0,5-7,12-13")])
def test_cpu_sets_are_written_as_the_kernel_does(cpus, text):
    assert (format_cpu_set(cpus), ids(text)) == (text, tuple(sorted(cpus)))


@pytest.mark.parametrize(
    ("uid", "exclusive", "held"),
    [
        pytest.param(made_up_uid("Pod", "ns", "p"), (2,), (1, 3), id="dump-without-uids"),
        pytest.param("8c3e0203-9e39-4618-8a20-30ca2bd6e2e7", (), (), id="namesake"),
    ],
)
def test_only_a_pod_without_a_uid_is_found_in_the_checkpoint_by_its_cpus(uid, exclusive, held):
    checkpoint = state("0,4-7", {"real": {"setup": "1-3", "main": "2"}})
    cpus, _ = join(report(listed("p", main="2"), checkpoint=checkpoint), [replace(BIG_INIT, uid=uid)], node())
    assert (cpus.exclusive_cpu_ids, cpus.init_held_cpu_ids) == (exclusive, held)
