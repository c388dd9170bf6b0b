"""Sending only changes stores the same history as storing each whole snapshot."""

import copy
import random

import pytest
from msgspec.structs import replace

from accounts.viewer import OPERATOR
from capacity.accounting.snapshot import DeletedObject, Listing, Snapshot
from capacity.collection.pushed.intake import receive
from capacity.history.models import Cluster, ObjectSpan, PodSpan
from capacity.history.record import record_snapshot
from capacity.push.changes import changes_in
from capacity.push.disk_queue import DiskQueue, Position
from capacity.push.message import Message, dump_message, parse_message
from tests.support.objects import decode, node, owned, pod, second, thing

NAMESPACES = ("shop", "lab")


def pack(queue, snapshot):
    last = queue.state.position
    changes = changes_in(snapshot, queue.digests, last.scopes, "1")
    message = Message(
        snapshot=replace(snapshot, listings=changes.listings),
        follows=last.message_id,
        vanished=changes.vanished,
    )
    position = Position(message_id=message.id, scopes=changes.scopes)
    assert queue.append(dump_message(message), follows=message.follows, changes=changes, position=position)
    queue.remove(queued := queue.oldest())
    return parse_message(queued.body)


@pytest.fixture
def queue(tmp_path):
    yield (opened := DiskQueue(tmp_path / "queue", max_bytes=10**6))
    opened.close()


def test_a_second_list_holds_only_what_differs(queue):
    def listed(*items, version="v1.34.3"):
        listing = Listing(kind="Pod", items=list(map(decode, items)))
        message = pack(queue, Snapshot(at=1, listings=[listing], version=version))
        return [item.name for item in message.snapshot.listings[0].items], message.vanished

    assert listed(pod("a"), pod("b"), pod("c")) == (["a", "b", "c"], {})
    assert listed(pod("a"), pod("b", cpu="2"), pod("d")) == (["b", "d"], {"Pod": {"Pod-shop-c"}})
    assert listed(pod("a"), pod("b", cpu="2"), pod("d")) == ([], {"Pod": set()})
    # Another version of Kubernetes may count the same pod differently.
    assert listed(pod("a"), version="v1.35.0")[0] == ["a"]


class World:
    """Objects that come, change and go at random, read in every way that a cluster can be."""

    def __init__(self, rng):
        self.rng, self.born = rng, 0
        self.objects = {"Pod": {}, "ReplicaSet": {}, "Node": {}}

    def _make(self, kind, name, namespace):
        choose = self.rng.choice
        if kind == "Node":
            return node(name, cpu=choose(["8", "16"]))
        if kind == "ReplicaSet":
            return owned(thing(kind, name, namespace), choose([None, "Deployment/x", "Deployment/y"]))
        owner = choose([None, *(f"ReplicaSet/r{n}" for n in range(2))])
        return pod(name, namespace, choose("12"), owner=owner, phase=choose(["Running"] * 5 + ["Failed"]))

    def listing(self, kind, at, *, may_replay):
        rng, objects, changed, gone = self.rng, self.objects[kind], {}, []
        for _ in range(rng.randrange(3)):
            self.born += 1
            name = f"r{rng.randrange(2)}" if kind == "ReplicaSet" else f"n{self.born}"
            item = decode(self._make(kind, name, rng.choice(NAMESPACES)))
            objects[item.uid] = changed[item.uid] = item
        for uid, item in list(objects.items()):
            if (luck := rng.random()) < 0.15:
                gone.append(DeletedObject(objects.pop(uid), at - 5))
                changed.pop(uid, None)
            elif luck < 0.4:
                objects[uid] = changed[uid] = decode(self._make(kind, item.name, item.namespace))
        if may_replay and rng.random() < 0.4:
            return Listing(kind=kind, items=list(changed.values()), gone=gone, is_complete=False)
        scope = None if kind == "Node" else rng.choice([None, None, None, frozenset({"shop"})])
        seen = [item for item in objects.values() if scope is None or item.namespace in scope]
        unreadable = {item.uid for item in seen if rng.random() < 0.1}
        return Listing(
            kind=kind,
            items=[item for item in seen if item.uid not in unreadable],
            gone=[each for each in gone[:1] if scope is None or each.item.namespace in scope],
            namespaces=scope,
            unreadable=unreadable,
        )


def history(cluster):
    shared = ("uid", "start", "starts_late", "end", "ends_late")
    pods = PodSpan.objects.filter(cluster=cluster).values_list(*shared, "workload", "phase", "shape__shape")
    others = ObjectSpan.objects.filter(cluster=cluster).values_list(*shared, "data")
    return {*pods, *others}


@pytest.mark.django_db
@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 60))]
)
def test_the_history_is_the_same(seed, queue):
    rng = random.Random(seed)
    world, direct, pushed = World(rng), *(Cluster.objects.create(name=name) for name in "ab")
    # What an earlier import left, which the sender knows nothing of.
    for cluster in (direct, pushed):
        old = [Listing(kind="Pod", items=[decode(pod("old", each)) for each in NAMESPACES])]
        record_snapshot(cluster, Snapshot(at=second("09:00"), listings=old, mode="import"))
    left_out, whole = 0, set()
    for step in range(20):
        at = second("10:00") + 60 * step
        listings = [world.listing(kind, at, may_replay=kind in whole) for kind in world.objects]
        listings = [each for each in listings if each.kind == "Pod" or rng.random() < 0.8]
        # A replay continues only from a reading of the whole cluster.
        whole = {each.kind for each in listings if each.namespaces is None}
        snapshot = Snapshot(at=at, listings=listings)
        message = pack(queue, copy.deepcopy(snapshot))
        left_out += sum(len(each.items) for each in listings) - sum(
            len(e.items) for e in message.snapshot.listings
        )
        record_snapshot(direct, snapshot)
        assert receive(OPERATOR, pushed, message, waited=0).outcome == "stored"
        assert history(pushed) ^ history(direct) == set(), f"step {step}"
    assert left_out
