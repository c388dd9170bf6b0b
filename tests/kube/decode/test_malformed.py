import copy
import json
import random

import msgspec
import pytest

from capacity.kube.decode import KINDS, DecodeError, Decoder
from tests.kube.decode.wire import container, decode, pod, recorded

MALFORMED = {
    "not-a-quantity": (pod(cpu="1GB"), "spec.containers[main].resources.requests.cpu: '1GB'"),
    "negative": (pod(cpu="-1"), "requests.cpu is negative"),
    "millicores-overflow": (pod(cpu="1e16"), "requests.cpu is too large"),
    "bytes-overflow": (pod(overhead={"memory": "10E"}), "spec.overhead.memory is too large"),
    "absurd-exponent": (pod(cpu="1e999999999"), "absurd exponent"),
    "wrong-type": (pod(containers="main"), "spec.containers: Expected `array`"),
    "no-containers": (pod(containers=[]), "spec.containers is missing"),
    "long-node-name": (pod(nodeName="n" * 254), "spec.nodeName is longer than 253"),
    "nul": (pod(metadata={"labels": {"a": "b\0"}}), "metadata.labels holds a NUL"),
    "far-future": (pod(metadata={"creationTimestamp": "9999-01-01T00:00:00Z"}), "is in the year 9999"),
    "far-past": (pod(metadata={"creationTimestamp": "1600-01-01T00:00:00Z"}), "is in the year 1600"),
    "not-a-time": (pod(metadata={"creationTimestamp": "noon"}), "metadata.creationTimestamp"),
    "unknown-phase": (pod(status={"phase": "Sleeping"}), "status.phase"),
}


@pytest.mark.parametrize(("written", "cause"), MALFORMED.values(), ids=MALFORMED)
def test_the_error_names_the_object_and_the_field(written, cause):
    with pytest.raises(DecodeError) as caught:
        decode(written)
    assert str(caught.value).startswith("Pod shop/web cannot be read: ")
    assert cause in str(caught.value)
    assert (caught.value.uid, caught.value.namespace) == ("uid-shop-web", "shop")


@pytest.mark.parametrize("broken", [rb"\ud800", rb"\udc00", b"\xff"])
def test_broken_unicode_is_refused_but_the_object_is_still_known(broken):
    raw = json.dumps(pod(metadata={"labels": {"a": "HERE"}})).encode().replace(b"HERE", broken)
    with pytest.raises(DecodeError) as caught:
        Decoder().item("Pod", raw)
    assert caught.value.uid == "uid-shop-web"


@pytest.mark.parametrize("raw", [b"", b"null", b"[]", b"{}", b'{"metadata": 1}', b"[" * 100_000], ids=len)
def test_what_is_no_object_has_no_uid(raw):
    with pytest.raises(DecodeError) as caught:
        Decoder().item("Pod", raw)
    assert caught.value.uid == ""


def test_a_binary_quantity_is_capped_as_kubernetes_caps_it():
    assert decode(pod(overhead={"memory": "9Ei"})).shape.overhead == {"memory": (2**63 - 1) * 1000}


def test_bare_numbers_and_nulls_mean_what_they_mean_to_kubernetes():
    written = container(requests={"cpu": 0.1, "memory": None}, limits={"memory": 1e3, "nvidia.com/gpu": 1})
    found = decode(pod(containers=[written], volumes=None, metadata={"labels": {"v": 2, "e": None}}))
    assert found.shape.containers[0].requests == {"cpu": 100, "memory": 0, "nvidia.com/gpu": 1000}
    assert found.labels == {"v": "2", "e": ""}


def test_an_object_without_uid_or_namespace_gets_stable_ones():
    def nameless(name, namespace=None):
        return decode(pod(metadata={"name": name, "uid": None, "namespace": namespace}))

    assert nameless("a").namespace == "default"
    assert nameless("a").uid == nameless("a", "default").uid
    assert len({nameless("a").uid, nameless("b").uid, nameless("a", "other").uid}) == 3


JUNK = [
    None,
    True,
    -1,
    2**70,
    1.5e300,
    "",
    "\0",
    "\ud800",
    "x" * 5000,
    "-5",
    "9" * 99,
    [],
    [None],
    {},
    {"a": []},
]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("seed", range(3))
def test_fuzzed_objects_are_refused_or_fit_to_store(seed):
    chance, decoder, refused = random.Random(seed), Decoder(), 0
    objects = [each for each in recorded("v1.34-resize") if each["kind"] in KINDS]
    for _ in range(700):
        written = json.loads(json.dumps(chance.choice(objects)))
        kind = written["kind"]
        for holder, key in chance.choices(list(places(written)), k=3):
            holder[key] = copy.deepcopy(chance.choice(JUNK))
        try:
            found = decoder.item(kind, json.dumps(written).encode())
        except DecodeError as error:
            refused += 1
            message = str(error)
            assert message.isprintable()
            continue
        stored = msgspec.json.encode(found)
        assert rb"\u0000" not in stored
        assert b"x" * 3000 not in stored
        assert msgspec.json.decode(stored, type=type(found)) == found
    assert 50 < refused < 650
