"""What the senders of earlier releases send and keep is still read, whole."""

import gzip
from contextlib import closing

import pytest
from django.test import Client

from accounts.viewer import OPERATOR
from capacity.operations.services.pushed_clusters import add_pushed_cluster, create_sender_token
from capacity.push.disk_queue import DiskQueue
from capacity.push.message import VERSION, parse_message
from tests.releases.sample import RELEASES
from tests.site.scenario_values import check_scenario
from tests.support.objects import rows


@pytest.fixture(params=range(1, VERSION + 1))
def sample(request):
    """If one is missing, make it: python -m tests.releases.push_sample NUMBER."""
    return RELEASES / f"push-{request.param}"


def messages(sample):
    return [(sample / f"{number}.jsonl.gz").read_bytes() for number in range(1, 5)]


def test_its_messages_are_stored(sample, db):
    _, token = create_sender_token(OPERATOR, add_pushed_cluster(OPERATOR, "lab"), "collector")
    client = Client(headers={"Authorization": f"Bearer {token}"})
    for number, body in enumerate(messages(sample)):
        assert client.post("/api/v1/push/", body, "application/octet-stream").json()["outcome"] == "stored"
        if number == 0:
            check_scenario(rows, from_kubelet=True)
            assert rows("usage", namespace="shop")[0]["peak"] == {"cpu": 0.25, "memory": 2**20}
    # `shop` has 0.7 cores for 28 days, 1 for 7, and 0.6 until it was last seen, after 13.
    [shop] = rows("chargeback", namespace="shop", **{"from": "2026-02-01", "to": "2026-03-01"})
    assert shop["cpu_core_hours"] == pytest.approx(24 * (0.7 * 28 + 7 + 0.6 * 13))
    assert [row["coverage"] for row in rows("coverage")] == ["replayed", "missed", "replayed"]


def test_its_queue_opens(sample, tmp_path):
    (tmp_path / "queue").write_bytes(gzip.decompress((sample / "queue.sqlite3.gz").read_bytes()))
    with closing(DiskQueue(tmp_path / "queue", max_bytes=10**6)) as queue:
        assert queue.state.position.message_id == parse_message(messages(sample)[-1]).id
        assert len(queue.digests["Pod"]) == 12
        for body in messages(sample):
            assert queue.oldest().body == body
            queue.remove(queue.oldest())
