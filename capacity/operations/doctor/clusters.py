"""One cluster: credentials, permissions, clock, metrics, collection and agents."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

from capacity.accounting.kinds import Resource
from capacity.accounting.node_cpus import NODE_CPUS
from capacity.accounting.pods import Pod
from capacity.accounting.versions import minor_of
from capacity.errors import UllageError
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.history.times import format_time
from capacity.kube.errors import Forbidden, NotFound, Refused, Unavailable
from capacity.kube.live import Client, RetryPolicy, identity
from capacity.kube.live.other_kinds import discovered
from capacity.kube.live.resources import PODS, optional_resources
from capacity.kube.live.transport import CONCURRENCY
from capacity.kube.live.wire import ListPage
from capacity.kube.podresources import read_node
from capacity.operations.doctor.check import CheckResult, Verdict
from capacity.operations.doctor.prometheus import check_prometheus_of
from capacity.operations.reports.clusters import failed_steps
from capacity.operations.services.clusters import ClusterSource, is_connected, is_followed
from capacity.reporting.instant import is_stale

_METRICS = Resource("PodMetrics", "metrics.k8s.io", "pods", Pod, version="v1beta1", is_replayed=False)
_MOST_SKEW_SECONDS = 30
_SEE_SENDER = "See the log of its `ullage push`."


def check_cluster(cluster: Cluster) -> list[CheckResult]:
    checks: list[CheckResult] = []
    prometheus = check_prometheus_of(cluster)
    if is_connected(cluster):
        try:
            checks.extend(_ask(cluster, ClusterSource.of(cluster), needs_metrics=not prometheus.measures_use))
        except UllageError as error:
            checks.append(CheckResult("connection", "failed", str(error)))
    checks += prometheus.checks
    checks.append(_collection(cluster))
    checks += [CheckResult("after a snapshot", "failed", message) for message in failed_steps(cluster)]
    checks += _agents(cluster)
    return [check._replace(subject=f"{cluster.name}: {check.subject}") for check in checks]


def _ask(cluster: Cluster, source: ClusterSource, *, needs_metrics: bool) -> Iterator[CheckResult]:
    with Client(source.connection, RetryPolicy(total=90, silence=10, retries=1)) as client:
        version = identity.server_version(client)
        identity.confirm(client, identity.cluster_uid(client), cluster.uid)
        yield CheckResult(
            "connection", "ok", f"{client.server}, Kubernetes {version or 'of a hidden version'}."
        )
        yield _permissions(client, [PODS, *optional_resources(minor_of(version))], source.namespaces)
        yield _clock(client)
        if needs_metrics:
            yield _metrics(client, source.namespaces)
    if source.socket:
        report = read_node(source.socket, source.node)
        yield CheckResult("kubelet", "ok", f"{source.socket} lists {len(report.pods)} pods.")


def _permissions(client: Client, resources: Sequence[Resource], namespaces: Sequence[str]) -> CheckResult:
    """Checks permissions by making the requests, so that the result holds with any authorizer."""
    with client.workers(CONCURRENCY) as pool:
        verbs = list(pool.map(lambda resource: _missing_verbs(client, resource, namespaces), resources))
    missing = {resource: lacks for resource, lacks in zip(resources, verbs, strict=True) if lacks}
    if not missing:
        return CheckResult("permissions", "ok", "It may list and watch all that a snapshot reads.")
    lacks = "; ".join(f"{' or '.join(verbs)} {resource.plural}" for resource, verbs in missing.items())
    verdict: Verdict = "failed" if "list" in missing.get(PODS, ()) else "warning"
    return CheckResult(
        "permissions", verdict, f"It may not {lacks}. Add to its ClusterRole:", _rules(missing)
    )


def _missing_verbs(client: Client, resource: Resource, namespaces: Sequence[str]) -> tuple[str, ...]:
    if resource.other_versions:
        if (served := discovered(client, resource)) is None:
            return ()
        resource = served
    missing: set[str] = set()
    for namespace in namespaces if namespaces and resource.is_namespaced else [""]:
        path = resource.path(namespace)
        try:
            position = client.get(path, ListPage, {"limit": 1}).body.metadata.resource_version
        except Forbidden:
            return ("list", "watch") if resource.is_replayed else ("list",)
        except NotFound:  # this cluster has no such kind
            continue
        if resource.is_replayed and not _may_watch(client, path, int(position or 0)):
            missing.add("watch")
    return tuple(missing)


def _may_watch(client: Client, path: str, position: int) -> bool:
    try:
        with closing(client.watch(path, position)) as events:
            next(events, None)
    except Refused as error:
        return not isinstance(error, Forbidden)
    return True


def _rules(missing: dict[Resource, tuple[str, ...]]) -> str:
    plurals = defaultdict(list)
    for resource, verbs in missing.items():
        plurals[resource.group, verbs].append(resource.plural)
    return "\n".join(
        f'- apiGroups: ["{group}"]\n  resources: [{", ".join(names)}]\n  verbs: [{", ".join(verbs)}]'
        for (group, verbs), names in plurals.items()
    )


def _clock(client: Client) -> CheckResult:
    skew = round(client.get("/api", dict).at + 0.5 - time.time())
    if abs(skew) <= _MOST_SKEW_SECONDS:
        return CheckResult("clock", "ok", f"Within {abs(skew) + 1} s of this machine's.")
    return CheckResult(
        "clock",
        "warning",
        f"The API server's is {abs(skew)} s {'ahead of' if skew > 0 else 'behind'} this machine's. "
        "Snapshots go by the API server's. Run a time service on both.",
    )


def _metrics(client: Client, namespaces: Sequence[str]) -> CheckResult:
    try:
        client.get(_METRICS.path(namespaces[0] if namespaces else "default"), dict)
    except Forbidden:
        message = "It may not read metrics.k8s.io, so use is not measured. Add to its ClusterRole:"
        return CheckResult("metrics", "warning", message, _rules({_METRICS: ("list",)}))
    except NotFound:
        return CheckResult(
            "metrics", "warning", "No metrics.k8s.io, so use is not measured. Install metrics-server."
        )
    except Unavailable:
        return CheckResult("metrics", "warning", "metrics.k8s.io does not answer. Check metrics-server.")
    return CheckResult("metrics", "ok", "metrics.k8s.io answers.")


def _collection(cluster: Cluster) -> CheckResult:
    if cluster.last_error:
        return CheckResult("snapshots", "warning", f"The last attempt failed: {cluster.last_error}")
    if cluster.last_snapshot is None:
        remedy = _SEE_SENDER if cluster.is_pushed else "Start `ullage serve`, or run `ullage snapshot`."
        return CheckResult("snapshots", "warning", f"None yet. {remedy}")
    last = f"The last was at {format_time(cluster.last_snapshot)}"
    if cluster.last_snapshot > time.time() + 86_400:
        remedy = "If that was a mistake, undo it with `ullage cluster drop-history`."
        return CheckResult("snapshots", "warning", f"{last}, which is in the future. {remedy}")
    if cluster.state != Cluster.State.ACTIVE:
        return CheckResult("snapshots", "ok", f"{last}; the cluster is {cluster.state}.")
    if is_stale(cluster):
        remedy = _SEE_SENDER if cluster.is_pushed else "Is `ullage serve`, or Celery beat, running?"
        return CheckResult("snapshots", "warning", f"{last}. {remedy}")
    return CheckResult("snapshots", "ok", f"{last}.")


def _agents(cluster: Cluster) -> Iterator[CheckResult]:
    if cluster.last_snapshot is None:
        return
    view = ClusterView(cluster)
    nodes = set(view.object_spans("Node").values_list("name", flat=True))
    silent = sorted(nodes.difference(view.object_spans(NODE_CPUS).values_list("name", flat=True)))
    if nodes and not silent:
        yield CheckResult("agents", "ok", f"All {len(nodes)} nodes report.")
    elif silent and is_followed(cluster):
        yield CheckResult(
            "agents",
            "warning",
            f"{len(silent)} of {len(nodes)} nodes have no fresh report, such as {', '.join(silent[:3])}, "
            "so their exclusive CPUs are inferred. Run `ullage agent` on them.",
        )
