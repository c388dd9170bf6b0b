import msgspec
import pytest

from capacity.accounting.footprint import footprint
from capacity.accounting.pods import Owner, Requirements
from capacity.kube.decode import Decoder
from tests.kube.decode.wire import NOON, NOON_SECONDS, container, decode, pod, recorded

LATER = "2026-01-01T12:00:10Z"


@pytest.mark.parametrize(
    ("recording", "name", "millicores"),
    [
        ("v1.34-static", "pinned", 2000),
        ("v1.34-static", "guaranteed-fractional", 1500),
        ("v1.34-static", "mixed", 1200),
        ("v1.34-static", "pinned-big-init", 3000),
        ("v1.34-static", "pinned-sidecar", 1550),
        ("v1.34-static", "sidecar-then-init", 600),
        ("v1.34-static", "unschedulable", 700),
        ("v1.34-static", "pod-level", 1000),
        ("v1.34-resize", "resize-deferred", 5000),
        ("v1.34-resize", "resize-infeasible", 300),
        ("v1.21-static", "pinned-big-init", 3000),
    ],
)
def test_a_recorded_pod_has_the_request_that_kubernetes_counts(recording, name, millicores):
    (written,) = (
        each for each in recorded(recording) if each["kind"] == "Pod" and each["metadata"]["name"] == name
    )
    assert footprint(decode(written).shape).requests["cpu"] == millicores


def test_replicas_share_one_shape_label_set_and_owner():
    decoder = Decoder()
    one, other = (
        decode(each, decoder)
        for each in recorded()
        if each["kind"] == "Pod" and each["metadata"]["name"].startswith("sandboxed-")
    )
    assert one.uid != other.uid
    assert (one.shape is other.shape, one.labels is other.labels, one.owner is other.owner) == (True,) * 3


def test_a_pod_keeps_its_shape_when_it_starts_and_however_a_quantity_is_spelled():
    decoder = Decoder()
    reported = {"name": "main", "resources": {"requests": {"cpu": "1"}}, "allocatedResources": {"cpu": "1"}}
    started = decode(pod(cpu="1000m", status={"containerStatuses": [reported]}), decoder)
    assert started.shape is decode(pod(cpu="1"), decoder).shape


ELSEWHERE = {"podAffinityTerm": {"namespaceSelector": {}}}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@pytest.mark.parametrize(
    ("change", "field", "want"),
    [
        ({"overhead": {"cpu": "250m"}}, "overhead", {"cpu": 250}),
        ({"resources": {}}, "pod_level", Requirements()),
        ({"resources": {"limits": {"cpu": "2"}}}, "pod_level", Requirements({"cpu": 100}, {"cpu": 2000})),
        ({"runtimeClassName": "kata"}, "runtime_class", "kata"),
        ({"priorityClassName": "high"}, "priority_class", "high"),
        ({"activeDeadlineSeconds": 0}, "has_deadline", True),
        ({"affinity": {"podAntiAffinity": {PREFERRED: [ELSEWHERE]}}}, "cross_namespace_affinity", True),
        (
            {"affinity": {"podAffinity": {REQUIRED: [{"namespaces": ["a"]}]}}},
            "cross_namespace_affinity",
            True,
        ),
        ({"affinity": {"podAffinity": {REQUIRED: [{"namespaces": []}]}}}, "cross_namespace_affinity", False),
        ({"status": {"qosClass": "Burstable"}}, "qos", "Burstable"),
        ({"status": {"nodeAllocatableResourceClaimStatuses": [{}]}}, "uses_dra", True),
        ({"status": {"resize": "Infeasible"}}, "resize", "Infeasible"),
        ({"status": {"resize": "Proposed"}}, "resize", "InProgress"),
        ({"status": {"conditions": [{"type": "PodResizeInProgress"}]}}, "resize", "InProgress"),
        (
            {"status": {"conditions": [{"type": "PodResizePending", "reason": "Deferred"}]}},
            "resize",
            "Deferred",
        ),
    ],
)
def test_each_field_reaches_the_shape_though_a_similar_pod_came_first(change, field, want):
    decoder = Decoder()
    decode(pod(), decoder)
    assert getattr(decode(pod(**change), decoder).shape, field) == want


@pytest.mark.parametrize(
    ("actual", "allocated", "resize", "want"),
    [
        pytest.param("1", "1", "", (None, None), id="agrees"),
        pytest.param("2", "1", "", (Requirements({"cpu": 2000}), {"cpu": 1000}), id="shrinking"),
        pytest.param("1", "2", "", (Requirements({"cpu": 1000}), {"cpu": 2000}), id="only-allocated-differs"),
        pytest.param("1", "1", "Infeasible", (Requirements({"cpu": 1000}), {"cpu": 1000}), id="infeasible"),
    ],
)
def test_status_resources_are_kept_only_where_they_can_matter(actual, allocated, resize, want):
    reported = {"resources": {"requests": {"cpu": actual}}, "allocatedResources": {"cpu": allocated}}
    status = {"resize": resize, "containerStatuses": [{"name": "main", **reported}], **reported}
    shape = decode(pod(cpu="1", resources={"requests": {"cpu": "1"}}, status=status)).shape
    assert (shape.containers[0].actual, shape.containers[0].allocated) == want
    assert (shape.pod_actual, shape.pod_allocated) == want


def test_containers_come_in_starting_order_with_limits_copied_to_requests():
    inits = [container("proxy", restartPolicy="Always", limits={"cpu": "1"}), container("setup")]
    containers = decode(pod(initContainers=inits)).shape.containers
    assert [(each.name, each.role, each.requests) for each in containers] == [
        ("proxy", "sidecar", {"cpu": 1000}),
        ("setup", "init", {}),
        ("main", "app", {"cpu": 100}),
    ]


def ended(*times):
    return [{"name": "main", "state": {"terminated": {"finishedAt": time}}} for time in times]


def waits(reason):
    return [{"name": "main", "state": {"waiting": {"reason": reason}}}]


def scheduling(status, **fields):
    return {"conditions": [{"type": "PodScheduled", "status": status, "lastTransitionTime": NOON, **fields}]}


VOLUMES = [
    {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
    {"name": "b", "persistentVolumeClaim": {"claimName": "data"}},
    {"name": "scratch", "ephemeral": {}},
    {"name": "tmp", "emptyDir": {}},
]
OWNERS = [{"kind": "A", "name": "a", "uid": "1"}, {"kind": "B", "name": "b", "uid": "2", "controller": True}]


@pytest.mark.parametrize(
    ("change", "field", "want"),
    [
        ({"status": {"nominatedNodeName": "n"}}, "node", ""),
        ({"volumes": VOLUMES}, "claims", ("data", "web-scratch")),
        ({"metadata": {"ownerReferences": OWNERS}}, "owner", Owner("B", "b", "2")),
        ({"metadata": {"ownerReferences": OWNERS[:1]}}, "owner", Owner("A", "a", "1")),
        ({"metadata": {"annotations": {"kubernetes.io/config.mirror": "f00"}}}, "is_static", True),
        ({"metadata": {"creationTimestamp": "2026-01-01T13:00:00.5+01:00"}}, "created", NOON_SECONDS),
        ({"metadata": {"creationTimestamp": "0001-01-01T00:00:00Z"}}, "created", None),
        ({"metadata": {"deletionTimestamp": NOON}}, "deletion", NOON_SECONDS),
        ({"metadata": {"deletionTimestamp": "2343-01-01T00:00:00Z"}}, "deletion", 4102444800),
        ({"metadata": {"deletionGracePeriodSeconds": 0}}, "deletion_grace", 0),
        ({"status": scheduling("True")}, "scheduled", NOON_SECONDS),
        ({"status": scheduling("False")}, "scheduled", None),
        ({"status": scheduling("False", reason="Unschedulable")}, "waiting_reason", "Unschedulable"),
        (
            {"status": {"phase": "Failed", "containerStatuses": ended(LATER, NOON)}},
            "finished",
            NOON_SECONDS + 10,
        ),
        ({"status": {"phase": "Failed", "containerStatuses": ended(None)}}, "finished", None),
        (
            {"status": {"phase": "Failed", "containerStatuses": ended("1970-01-01T00:00:00Z")}},
            "finished",
            None,
        ),
        ({"status": {"phase": "Running", "containerStatuses": ended(NOON)}}, "finished", None),
        (
            {"status": {"phase": "Running", "containerStatuses": waits("CrashLoopBackOff")}},
            "waiting_reason",
            "",
        ),
        (
            {
                "status": {
                    "initContainerStatuses": waits("PodInitializing"),
                    "containerStatuses": waits("Err"),
                }
            },
            "waiting_reason",
            "Err",
        ),
    ],
)
def test_pod_field(change, field, want):
    assert getattr(decode(pod(**change)), field) == want


def test_nothing_private_is_kept():
    kept = {"resources.workload.openshift.io/main": '{"cpushares": 2}'}
    private = container(env=[{"name": "A", "value": "hunter2"}], command=["hunter2"], args=["hunter2"])
    found = decode(pod(containers=[private], metadata={"annotations": {"note": "hunter2", **kept}}))
    assert found.annotations == kept
    assert b"hunter2" not in msgspec.json.encode(found)
