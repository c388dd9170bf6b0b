"""Which clusters are known, and where their credentials are."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from django.db import IntegrityError, transaction
from django.db.models import ProtectedError

from capacity.accounting.snapshot import Notice
from capacity.errors import UllageError
from capacity.history.models import Cluster
from capacity.kube.errors import KubeError
from capacity.kube.live import Client, Connection, RetryPolicy
from capacity.kube.live.identity import cluster_uid

_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")
_NO_SOURCE = dict.fromkeys(["kubeconfig", "context", "kubelet_socket", "kubelet_node", "last_error"], "")


class ClusterError(UllageError):
    pass


class ClusterIsPushed(ClusterError):
    pass


@dataclass(frozen=True)
class ClusterSource:
    """Where a cluster's snapshots come from."""

    connection: Connection
    namespaces: Sequence[str] = ()
    socket: str = ""
    node: str = ""

    @classmethod
    def of(cls, cluster: Cluster) -> "ClusterSource":
        if cluster.is_pushed:  # its empty kubeconfig must not be taken for this pod's service account
            raise ClusterIsPushed(
                f"Cluster {cluster.name!r} sends its own snapshots, with `ullage push`. To read it from here "
                f"instead, run `ullage cluster add {cluster.name} --kubeconfig FILE --replace`."
            )
        connection = Connection(cluster.kubeconfig or None, cluster.context or None)
        return cls(connection, cluster.namespaces, cluster.kubelet_socket, cluster.kubelet_node)


def is_followed(cluster: Cluster) -> bool:
    return cluster.state in (Cluster.State.ACTIVE, Cluster.State.PAUSED)


def is_connected(cluster: Cluster) -> bool:
    """Returns whether this server reads the cluster itself."""
    return is_followed(cluster) and not cluster.is_pushed


def cluster_get(name: str) -> Cluster:
    if cluster := Cluster.objects.filter(name=name).first():
        return cluster
    raise ClusterError(f"There is no cluster named {name!r}. `ullage cluster list` shows them.")


def cluster_using(connection: Connection) -> Cluster | None:
    same = Cluster.objects.filter(kubeconfig=connection.kubeconfig or "", context=connection.context or "")
    return next(filter(is_connected, same), None)


def cluster_behind(connection: Connection) -> Cluster | None:
    """Finds the stored cluster by the server's UID, so that a moved kubeconfig starts no second history."""
    followed = Cluster.objects.exclude(uid="").exclude(state=Cluster.State.IMPORTED)
    if not followed.exists():
        return None
    try:
        with Client(connection, RetryPolicy(total=10, retries=0)) as client:
            return followed.filter(uid=cluster_uid(client)).order_by("state", "is_pushed", "id").first()
    except KubeError:
        return None  # the first snapshot reports it


def twin_notices(cluster: Cluster, uid: str, namespaces: Sequence[str]) -> list[Notice]:
    """Warns of the other stored clusters that collect some of the same pods."""
    same = Cluster.objects.filter(uid=uid, state=Cluster.State.ACTIVE).exclude(uid="").exclude(id=cluster.id)
    return [
        Notice(
            f"The same cluster is also followed as {twin.name!r}, so overall totals count it twice. "
            "Stop following one of them with `ullage cluster remove`."
        )
        for twin in same
        if not (namespaces and twin.namespaces) or set(namespaces) & set(twin.namespaces)
    ]


def cluster_get_or_create(name: str) -> tuple[Cluster, bool]:
    return Cluster.objects.get_or_create(name=_checked(name))


def cluster_unsaved(name: str) -> Cluster:
    """Returns what `cluster_get_or_create` would add, for a dry run."""
    return Cluster(name=_checked(name))


def cluster_connect(cluster: Cluster, source: ClusterSource) -> None:
    """Stores a cluster's source. Each snapshot checks the cluster's UID, so a wrong source cannot mix in."""
    _update(
        cluster,
        state=Cluster.State.PAUSED if cluster.state == Cluster.State.PAUSED else Cluster.State.ACTIVE,
        kubeconfig=source.connection.kubeconfig or "",
        context=source.connection.context or "",
        namespaces=sorted(set(source.namespaces)),
        kubelet_socket=source.socket,
        kubelet_node=source.node,
        is_pushed=False,
        **_due_now(),
    )


def cluster_expect_push(cluster: Cluster) -> None:
    """Forgets any source, and takes the cluster's snapshots from `ullage push`."""
    state = Cluster.State.PAUSED if cluster.state == Cluster.State.PAUSED else Cluster.State.ACTIVE
    # Without its lease, a snapshot that this server is still taking will be dropped.
    collection: dict[str, object] = {
        "waiting_since": None,
        "last_wait": None,
        "failures": 0,
        "cursors": {},
        "lease_holder": "",
    }
    _update(cluster, state=state, is_pushed=True, namespaces=[], **collection, **_NO_SOURCE)


def cluster_rename(cluster: Cluster, name: str) -> None:
    try:
        with transaction.atomic():
            _update(cluster, name=_checked(name))
    except IntegrityError:
        raise ClusterError(f"There is already a cluster named {name!r}. Choose another name.") from None


def cluster_pause(cluster: Cluster) -> None:
    _require_connection(cluster)
    _update(cluster, state=Cluster.State.PAUSED)


def cluster_resume(cluster: Cluster) -> None:
    _require_connection(cluster)
    _update(cluster, state=Cluster.State.ACTIVE, **({} if cluster.is_pushed else _due_now()))


def cluster_remove(cluster: Cluster) -> None:
    """Removes the source and keeps the history. A cluster without history is deleted."""
    if not cluster_discard_if_empty(cluster):
        _update(cluster, state=Cluster.State.REMOVED, is_pushed=False, cursors={}, **_NO_SOURCE)


def cluster_discard_if_empty(cluster: Cluster) -> bool:
    """Deletes a cluster that has no history, unless a billing rule names it."""
    with suppress(ProtectedError), transaction.atomic():
        empty = Cluster.objects.select_for_update().filter(id=cluster.id, last_snapshot=None).first()
        return empty is not None and bool(empty.delete())
    return False


def name_for(connection: Connection) -> str:
    """Derives an unused name from the context, such as `prod` from `arn:aws:eks:...:cluster/prod`."""
    words = re.sub(r"[^A-Za-z0-9._-]+", "-", (connection.context or "in-cluster").rpartition("/")[2])
    stem = words[:58].strip("._-") or "cluster"
    taken = set(Cluster.objects.values_list("name", flat=True))
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ClusterError(
            f"{name!r} cannot name a cluster. Use up to 63 letters, digits, dots, hyphens and underscores, "
            "starting and ending with a letter or digit."
        )
    return name


def _require_connection(cluster: Cluster) -> None:
    if not is_followed(cluster):
        raise ClusterError(
            f"Cluster {cluster.name!r} has no connection. Give it one with `ullage cluster add`."
        )


def _due_now() -> dict[str, int | None]:
    return {"last_attempt": None, "waiting_since": int(time.time())}


def _update(cluster: Cluster, **values: object) -> None:
    Cluster.objects.filter(id=cluster.id).update(**values)
    cluster.refresh_from_db()
