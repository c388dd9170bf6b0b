"""The format of a message, and what a server refuses."""

import gzip
import json
import random

import pytest

from capacity.accounting.snapshot import DeletedObject, Listing, Notice, Snapshot
from capacity.kube.files import read_dump
from capacity.kube.metrics import Measured, PodUse
from capacity.push import message as format_
from capacity.push.message import InvalidMessage, Message, MessageTooLarge, dump_message, parse_message
from tests.support.objects import RECORDINGS, container, decode, node, pod

RELEASES = RECORDINGS.parent / "releases"


def small():
    listings = [
        Listing(kind="Pod", items=[decode(pod(created="09:00"))]),
        Listing(kind="Node", items=[decode(node())]),
    ]
    return dump_message(Message(snapshot=Snapshot(at=1_772_445_600, listings=listings)))


def edited(old, new):
    text = gzip.decompress(small())
    assert old in text
    return gzip.compress(text.replace(old, new, 1))


@pytest.mark.parametrize("dump", sorted(RECORDINGS.glob("*/objects.json")), ids=lambda path: path.parent.name)
def test_what_real_clusters_hold_arrives_unchanged(dump):
    snapshot = read_dump([str(dump), str(RELEASES / "1/node-report.json")], complete=True, at=1).snapshot
    sent = Message(snapshot=snapshot)
    assert snapshot.node_reports
    assert parse_message(dump_message(sent)) == sent


def test_every_field_arrives():
    listing = Listing(
        kind="Pod",
        items=[decode(pod("a"))],
        gone=[DeletedObject(decode(pod("b")), 5), DeletedObject(decode(pod("c")))],
        passed=[decode(pod("a", cpu="2"))],
        namespaces=frozenset({"shop"}),
        unreadable={"d"},
        made_up={"e"},
    )
    snapshot = Snapshot(
        at=9,
        listings=[listing],
        coverage="replayed",
        cluster_uid="u",
        version="v1.34.3",
        notices=[Notice("A path ends in \\u0000.", "shop")],
    )
    sent = Message(
        snapshot=snapshot,
        follows="before",
        vanished={"Pod": {"f"}},
        namespaces=["shop"],
        annotation_keys=["owner"],
        use=Measured({("shop", "a"): PodUse({"main": 1}, {"main": 2}, 8)}, "Partly."),
        failures=2,
        error="It hung.",
    )
    assert parse_message(dump_message(sent)) == sent
    # A new field of these types needs a place in the format, and in this test.
    assert (len(Listing.__struct_fields__), len(Snapshot.__struct_fields__)) == (8, 9)


def test_it_holds_nothing_that_is_not_stored():
    secret = container() | {"env": [{"name": "KEY", "value": "hush"}], "args": ["hush"], "image": "hush"}
    waiting = {"name": "main", "state": {"waiting": {"reason": "ErrImagePull", "message": "hush"}}}
    item = pod(
        phase="Pending",
        spec={"containers": [secret]},
        status={"containerStatuses": [waiting]},
        meta={"annotations": {"note": "hush"}},
    )
    snapshot = Snapshot(at=1, listings=[Listing(kind="Pod", items=[decode(item)])])
    text = gzip.decompress(dump_message(Message(snapshot=snapshot)))
    assert (b"ErrImagePull" in text, b"hush" in text) == (True, False)


def test_an_unknown_field_is_ignored():
    assert parse_message(edited(b'"name":"web"', b'"name":"web","later":1')).snapshot.listings[0].items


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        pytest.param(lambda: b"", "not what `ullage push` sends", id="empty"),
        pytest.param(lambda: gzip.decompress(small()), "not gzipped", id="plain"),
        pytest.param(lambda: small()[:-5], "cut short", id="cut"),
        pytest.param(lambda: gzip.compress(json.dumps(pod()).encode()), "not what", id="a-dump"),
        pytest.param(lambda: edited(b'"version":1', b'"version":2'), "Upgrade the server", id="newer"),
        pytest.param(lambda: edited(b'"Node":', b'"Later":'), "know the kind 'Later'", id="newer-kind"),
        pytest.param(lambda: edited(b'"list"', b'"replay"'), "follows no other", id="changes-alone"),
        pytest.param(lambda: edited(b'"cpu":1000', b'"cpu":-1'), "cpu is negative", id="negative"),
        pytest.param(lambda: edited(b'"web"', b'"w\\u0000"'), "NUL", id="nul"),
        pytest.param(lambda: edited(b'"web"', b'"w\xff"'), "malformed", id="not-utf-8"),
        pytest.param(lambda: edited(b'"web"', b'"%s"' % (b"w" * 601)), "longer than", id="long-name"),
        pytest.param(lambda: edited(b'"created":', b'"created":9'), "out of range", id="far-future"),
        pytest.param(lambda: small() + gzip.compress(b'["node-report",{}]'), "node report", id="bad-report"),
        pytest.param(
            lambda: small() + gzip.compress(gzip.decompress(small()).splitlines()[1]), "Pod twice", id="twice"
        ),
    ],
)
def test_a_bad_body_is_refused_with_the_cause(body, cause):
    with pytest.raises(InvalidMessage, match=cause):
        parse_message(body())


def test_a_damaged_body_is_never_read_as_another_snapshot():
    body, rng, refused = small(), random.Random(1), 0
    for _ in range(300):
        damaged = bytearray(body)
        damaged[rng.randrange(len(body))] ^= 1 << rng.randrange(8)
        try:
            assert parse_message(bytes(damaged)) == parse_message(body)  # some bits of gzip's header are free
        except InvalidMessage:
            refused += 1
    assert refused > 250


@pytest.mark.parametrize(
    ("limit", "value"),
    [("MAX_BYTES", 100), ("MAX_UNPACKED_BYTES", 400), ("MAX_LINE_BYTES", 100), ("MAX_LINES", 2)],
)
def test_both_sides_keep_to_each_limit(limit, value, monkeypatch):
    body = small()
    monkeypatch.setattr(format_, limit, value)
    for call in (small, lambda: parse_message(body)):
        with pytest.raises(MessageTooLarge):
            call()


def test_a_decompression_bomb_is_refused():
    with pytest.raises(MessageTooLarge, match="line of more than 16 MiB"):
        parse_message(gzip.compress(bytes(2**20)) * 10_000)
