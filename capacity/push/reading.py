"""Takes a snapshot of the cluster, and queues what changed."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from capacity.accounting.container_use import SLOT_SECONDS
from capacity.accounting.snapshot import POD, Notice, Snapshot
from capacity.errors import UllageError
from capacity.kube.errors import KubeError, WrongCluster
from capacity.kube.live import Client, Connection
from capacity.kube.live.snapshot import read_cluster
from capacity.kube.metrics import DOWN, USE_RETRY_POLICY, Measured, read_use
from capacity.push.annotations import adopt_annotations
from capacity.push.changes import changes_in
from capacity.push.disk_queue import DiskQueue, Position, QueueError
from capacity.push.message import Message, dump_message
from capacity.textfiles import MIB


@dataclass(frozen=True)
class ClusterReader:
    queue: DiskQueue
    connection: Connection
    namespaces: Sequence[str] = ()
    socket: str = ""  # of a kubelet, on a cluster of one node
    node: str = ""

    def queue_snapshot(self) -> Snapshot | None:
        """Returns the whole snapshot, or None if it must be taken again because the queue was discarded."""
        if self.queue.is_full():
            # Each message builds on the one before, so the old ones stay and the present goes unseen.
            raise QueueError(
                f"The queue of `ullage push` reached its limit of {self.queue.max_bytes / MIB:g} MiB "
                "before the server took it, so no snapshot was taken. Raise --queue-size for longer outages."
            )
        try:
            return self._queue_snapshot()
        except WrongCluster:  # the server decides whether this cluster may have the name
            self.queue.start_again()
            return self._queue_snapshot()

    def _queue_snapshot(self) -> Snapshot | None:
        state, digests = self.queue.state, self.queue.digests
        last, settings = state.position, state.settings
        annotations = adopt_annotations(settings)
        relist = last.at - last.listed_at >= settings.relist_interval or annotations != last.annotations
        snapshot = self._read(last, relist=relist)
        self._add_node_report(snapshot)
        changes = changes_in(snapshot, digests, last.scopes, settings.release)
        is_sample_due = not last.message_id or snapshot.at // SLOT_SECONDS > last.at // SLOT_SECONDS
        message = Message(
            snapshot=replace(snapshot, listings=changes.listings),
            follows=last.message_id,
            vanished=changes.vanished,
            namespaces=list(self.namespaces),
            annotation_keys=annotations,
            use=self._measure(snapshot) if settings.wants_use and is_sample_due else None,
            failures=state.failures,
            error=state.error,
        )
        position = Position(
            message_id=message.id,
            at=snapshot.at,
            listed_at=snapshot.at if snapshot.mode == "list" else last.listed_at,
            cluster_uid=snapshot.cluster_uid or last.cluster_uid,
            cursors=snapshot.cursors,
            scopes=changes.scopes,
            annotations=annotations,
        )
        body = dump_message(message)
        is_queued = self.queue.append(body, follows=message.follows, changes=changes, position=position)
        return snapshot if is_queued else None

    def _read(self, last: Position, *, relist: bool) -> Snapshot:
        with Client(self.connection) as client:

            def read() -> Snapshot:
                return read_cluster(
                    client,
                    cursors=last.cursors,
                    namespaces=self.namespaces,
                    relist=relist,
                    expect_uid=last.cluster_uid,
                )

            if (snapshot := read()).at == last.at:  # history counts whole seconds
                time.sleep(1)
                snapshot = read()
        if last.message_id and snapshot.at <= last.at:
            raise UllageError(
                f"The API server's clock is {last.at - snapshot.at} s behind the last snapshot, whose time "
                "is already billed. Snapshots resume once it has passed that time."
            )
        return snapshot

    def _add_node_report(self, snapshot: Snapshot) -> None:
        if self.socket:
            from capacity.kube.podresources import read_node

            try:
                snapshot.node_reports.append(read_node(self.socket, self.node))
            except UllageError as error:
                snapshot.notices.append(Notice(str(error)))

    def _measure(self, snapshot: Snapshot) -> Measured:
        namespaces = next(each.namespaces for each in snapshot.listings if each.kind == POD)
        try:
            with Client(self.connection, USE_RETRY_POLICY) as client:
                return read_use(client, None if namespaces is None else sorted(namespaces))
        except KubeError:
            return Measured({}, DOWN)
