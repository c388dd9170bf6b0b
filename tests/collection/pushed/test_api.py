"""What the server does with each message that can arrive."""

import time

import pytest
from django.test import Client
from msgspec.structs import replace

from accounts import tokens
from accounts.models import AuditEntry
from accounts.viewer import OPERATOR
from capacity.accounting.objects import Namespace
from capacity.accounting.snapshot import DeletedObject, Listing, Snapshot
from capacity.collection import collect
from capacity.collection.pushed import api
from capacity.history.models import Cluster, PodSpan
from capacity.history.read import ClusterView
from capacity.history.rollup.models import DaySummary
from capacity.kube.files import read_dump
from capacity.kube.metrics import Measured, PodUse
from capacity.kube.podresources.report_format import dump_report, parse_report
from capacity.operations.services.cluster_actions import change_cluster
from capacity.operations.services.pushed_clusters import add_pushed_cluster, create_sender_token
from capacity.push.message import MAX_BYTES, Message, dump_message
from tests.site.scenario_values import check_scenario
from tests.support.objects import RECORDINGS, answer, decode, node, pod, record, rows, second, thing

pytestmark = pytest.mark.django_db
ROUTE = "/api/v1/push/"


def client_of(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


@pytest.fixture
def edge():
    return add_pushed_cluster(OPERATOR, "edge")


@pytest.fixture
def sender(edge):
    return client_of(create_sender_token(OPERATOR, edge, "collector")[1])


def message(number, *items, gone=(), uid="edge-uid", at=None, **fields):
    """The first is a list at 10:00, and each later one replays the next minute."""
    listing = Listing(
        kind="Pod",
        items=list(map(decode, items)),
        gone=[DeletedObject(decode(item), second(clock)) for item, clock in gone],
        is_complete=not number,
    )
    how = {"mode": "replay", "coverage": "replayed"} if number else {}
    listings = [listing, *([] if number else [Listing(kind="Node", items=[decode(node())])])]
    snapshot = Snapshot(at=at or second("10:00") + 60 * number, listings=listings, cluster_uid=uid, **how)
    return Message(
        snapshot=snapshot, **{"id": f"m{number}", "follows": f"m{number - 1}" * bool(number)} | fields
    )


def post(client, sent, query=""):
    return client.post(ROUTE + query, dump_message(sent), "application/octet-stream")


def outcome(client, sent):
    reply = post(client, sent)
    return (
        reply.json()["outcome"] if reply.status_code == 200 else (reply.status_code, *reply.json()["fields"])
    )


def spans():
    return sorted(PodSpan.objects.values_list("name", "start", "end"))


def test_repeated_late_and_reordered_messages_change_nothing(sender):
    job = pod("job", created="10:00:10")
    chain = [message(0, pod()), message(1, job), message(2, gone=[(job, "10:01:30")]), message(3)]
    outcomes = [outcome(sender, chain[index]) for index in (1, 0, 0, 2, 1, 0, 3, 2, 1, 3, 3)]
    early = (409, "follows")
    assert outcomes == [
        *(early, "stored", "repeated", early, "stored", "late"),
        *(early, "stored", "late", "stored", "repeated"),
    ]
    assert spans() == [("job", second("10:00:10"), second("10:01:30")), ("web", second("10:00"), None)]
    assert [(row["coverage"], row["snapshots"]) for row in rows("coverage")] == [("replayed", 3)]


def test_changes_are_refused_once_something_else_has_written(sender):
    post(sender, message(0, pod()))
    record("10:00:30", pod("imported"), cluster="edge")
    assert outcome(sender, message(1, pod("job"))) == (409, "follows")
    assert outcome(sender, message(0, pod(), id="again", at=second("10:02"))) == "stored"
    assert [row["name"] for row in rows("pods")] == ["web"]


def test_a_message_from_another_cluster_is_refused(sender):
    post(sender, message(0, pod()))
    for at in ("09:00", "10:05"):
        reply = post(sender, message(0, pod("stranger"), id="other", uid="other-uid", at=second(at)))
        assert (reply.status_code, "kube-system" in reply.json()["detail"]) == (409, True)
    reply = post(sender, message(1, pod("stranger")), "?cluster=prod")
    assert (reply.status_code, "for cluster edge, not prod" in reply.json()["detail"]) == (403, True)
    assert ([name for name, *_ in spans()], Cluster.objects.get().failures) == (["web"], 0)


def test_a_snapshot_from_the_future_is_refused(sender):
    assert outcome(sender, message(0, at=int(time.time()) + 7200)) == (409, "clock")


@pytest.mark.parametrize("role", ["admin", "viewer", "agent"])
def test_only_a_collector_may_send(edge, role):
    cluster_id = edge.id if role == "agent" else None
    _, secret = tokens.create_token(OPERATOR, name="other", role=role, cluster_id=cluster_id)
    assert post(client_of(secret), message(0)).status_code == 403


def test_a_token_is_replaced_without_a_gap(edge):
    (old, first), (_, second_) = (create_sender_token(OPERATOR, edge, "collector") for _ in range(2))
    assert [outcome(client_of(each), message(n)) for n, each in enumerate([first, second_])] == ["stored"] * 2
    tokens.revoke_token(OPERATOR, old)
    assert [post(client_of(each), message(2)).status_code for each in (first, second_)] == [401, 200]


@pytest.mark.parametrize(
    ("change", "status"),
    [
        pytest.param(lambda edge: change_cluster(OPERATOR, edge, "pause"), 403, id="paused"),
        pytest.param(lambda edge: change_cluster(OPERATOR, edge, "remove"), 401, id="removed"),
        pytest.param(lambda edge: Cluster.objects.update(is_pushed=False), 403, id="read-directly"),
    ],
)
def test_a_cluster_that_takes_no_snapshots_keeps_its_state(sender, edge, change, status):
    post(sender, message(0, pod()))
    edge.refresh_from_db()
    change(edge)
    before = Cluster.objects.values().get()
    assert post(sender, message(1, pod("job"))).status_code == status
    assert Cluster.objects.values().get() == before


def test_a_body_that_is_too_large_is_refused_before_it_is_read(sender):
    reply = sender.post(ROUTE, b"", "application/octet-stream", CONTENT_LENGTH=str(MAX_BYTES + 1))
    assert (reply.status_code, "32 MiB" in reply.json()["detail"]) == (413, True)


def test_a_busy_server_says_when_to_come_back(sender, monkeypatch):
    monkeypatch.setattr(api, "_WAIT_SECONDS", 0)
    with api._storing, api._storing:
        assert post(sender, message(0))["Retry-After"] == "1"
    assert outcome(sender, message(0)) == "stored"


def test_time_that_the_sender_could_not_see_is_an_outage_with_its_cause(sender):
    post(sender, message(0, pod()))
    failure = {"follows": "m0", "failures": 2, "error": "The queue is full."}
    assert sender.post(f"{ROUTE}failures/", failure, "application/json").status_code == 204
    assert Cluster.objects.values_list("failures", "last_error").get() == (2, "The queue is full.")
    post(
        sender, message(0, pod(), id="m1", follows="m0", at=second("10:02"), failures=3, error="Still full.")
    )
    assert [(row["coverage"], row["cause"]) for row in rows("coverage")] == [("missed", "Still full.")]
    sender.post(f"{ROUTE}failures/", failure, "application/json")  # a late copy
    assert Cluster.objects.get().failures == 0


def test_figures_are_stale_until_the_queue_is_empty(sender, admin_client):
    post(sender, message(0, pod()), "?waited=900")
    assert answer("namespaces").stale
    assert 'ullage_collector_lag_seconds{cluster="edge"} 900.0' in admin_client.get("/metrics").text
    assert "15 minutes behind its schedule" in admin_client.get("/status/").text
    post(sender, message(1))
    assert not answer("namespaces").stale


def test_use_is_stored_once_with_its_snapshot(sender):
    sent = message(
        0, pod(), use=Measured({("shop", "web"): PodUse({"main": 250_000_000}, {"main": 5000}, None)})
    )
    assert [outcome(sender, sent) for _ in range(2)] == ["stored", "repeated"]
    [row] = rows("usage")
    assert (row["peak"], row["samples"]) == ({"cpu": 0.25, "memory": 5}, 1)


def test_the_collector_makes_the_sums_and_opens_no_connection(sender, monkeypatch):
    monkeypatch.setattr(collect, "Client", lambda *_: pytest.fail("It opened a connection."))
    post(sender, message(0, pod()))
    post(sender, message(1, at=second("10:00") + 2 * 86_400))
    assert not DaySummary.objects.exists()
    collect.collect_next()
    assert DaySummary.objects.exists()
    assert Cluster.objects.values_list("waiting_since", "failed_steps").get() == (None, {})


def test_an_import_is_stored_once_and_audited(sender):
    sent = message(0, pod())
    sent.snapshot.mode = "import"
    assert [outcome(sender, sent) for _ in range(2)] == ["stored", "repeated"]
    sent.id = "same-time"
    assert outcome(sender, sent) == (409, "snapshot")
    assert AuditEntry.objects.get(action="cluster.import").actor.startswith("token edge collector")
    assert Cluster.objects.get().state == "imported"


def test_an_annotation_that_the_sender_did_not_read_keeps_its_value(sender, monkeypatch):
    def send(number, keys):
        monkeypatch.setenv("ULLAGE_NAMESPACE_ANNOTATIONS", ",".join(keys))
        shop = thing("Namespace", "shop", meta={"annotations": {"owner": f"team-{number}"}})
        sent = message(number, annotation_keys=keys)
        sent.snapshot.listings.append(Listing(kind="Namespace", items=[decode(shop)]))
        monkeypatch.setenv("ULLAGE_NAMESPACE_ANNOTATIONS", "owner")
        assert outcome(sender, sent) == "stored"
        [stored] = ClusterView(cluster := Cluster.objects.get()).objects("Namespace", Namespace)
        return stored.listed_annotations["owner"], "did not read" in str(cluster.notices)

    assert [send(0, ["owner"]), send(1, []), send(2, ["owner"])] == [
        ("team-0", False),
        ("team-0", True),
        ("team-2", False),
    ]


def test_a_node_agent_reports_beside_the_sender(sender, edge):
    dump = read_dump([str(RECORDINGS / "v1.34-static/objects.json")], complete=True, at=int(time.time()) - 2)
    post(sender, Message(snapshot=replace(dump.snapshot, mode="list"), id="m0"))
    report = parse_report((RECORDINGS.parent / "releases/1/node-report.json").read_bytes())
    agent = client_of(create_sender_token(OPERATOR, edge, "agent")[1])
    body = dump_report(replace(report, taken=int(time.time())))
    assert agent.post("/api/v1/node-reports/", body, "application/json").status_code == 204
    assert outcome(sender, message(1, uid="", at=int(time.time()))) == "stored"
    check_scenario(rows, from_kubelet=True)
