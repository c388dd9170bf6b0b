"""Writes the spans of pods."""

from collections.abc import Iterator, Mapping
from typing import cast

from django.db.models import QuerySet

from capacity.accounting.exclusive import Pinning
from capacity.accounting.pods import Pod
from capacity.accounting.snapshot import DeletedObject, Listing
from capacity.accounting.tally import category_of
from capacity.history import stored
from capacity.history.changes import ChangeLog
from capacity.history.database import analyze_after_commit, batches, update_rows
from capacity.history.models import Cluster, CurrentTally, LabelSet, ObjectSpan, PodShape, PodSpan
from capacity.history.record.interning import Interner
from capacity.history.record.listings import absent_ids, mentioned
from capacity.history.record.owners import Workloads
from capacity.history.record.pod_times import steps_to
from capacity.history.record.sums import TallyChanges
from capacity.history.record.window import OpenSpan, SpanEdge, SpanWriter, Window
from capacity.history.stored import PodDetail, PodState

# A kubelet that cannot pull an image alternates between these two, which would open a span each time.
_STEADY_REASON = {"ErrImagePull": "ImagePullBackOff"}
# With fewer rows than this, even a poor query plan is quick.
_LARGE_WRITE = 10_000


class PodWriter:
    def __init__(
        self,
        cluster: Cluster,
        window: Window,
        sums: TallyChanges,
        interner: Interner,
        workloads: Workloads,
        log: ChangeLog,
    ) -> None:
        self.log = log
        self.window = window
        self.sums = sums
        self.interner = interner
        self.workloads = workloads
        self.spans = SpanWriter[PodState](PodSpan, cluster.id, PodState._fields)
        self.current = PodSpan.objects.filter(cluster=cluster).current()
        self.touched_nodes: set[str] = set()

    def write(self, listing: Listing) -> None:
        for ids in batches(absent_ids(self.current, listing)):
            for uid, span in _open_spans(PodSpan.objects.filter(id__in=ids)):
                deletion = stored.decode_detail(span.state.detail).deletion
                self._count(span.state, None)
                self.spans.follow(
                    uid, span, [], self.window.clamp(deletion) if deletion else self.window.start
                )
        for batch in batches(mentioned(listing)):
            pods = [cast(Pod, item) for item, _ in batch]
            self.interner.store(pods)
            self.workloads.load(pods)
            uids = [] if self.window.is_first else [pod.uid for pod in pods]
            old = dict(_open_spans(self.current.filter(uid__among=uids)))
            for pod, (_, gone) in zip(pods, batch, strict=True):
                self._follow(pod, old.get(pod.uid), gone)
            self.spans.flush()
        self.spans.flush()
        if self.spans.rows_written >= _LARGE_WRITE:
            analyze_after_commit(PodSpan, ObjectSpan, PodShape, LabelSet, CurrentTally)

    def repin(self, pinnings: Mapping[str, Pinning | None]) -> None:
        """Sets pods' CPU pinning, by UID. A span that this snapshot opened is amended in place."""
        for uids in batches(pinnings):
            amended = []
            rows = self.current.filter(uid__in=uids).values_list(
                "id", "uid", "start", "starts_late", *PodState._fields
            )
            for key, uid, start, starts_late, *columns in rows:
                old = PodState(*columns)
                new = old._replace(pinning="" if pinnings[uid] is None else stored.encode(pinnings[uid]))
                if new == old:
                    continue
                self._count(old, new)
                if SpanEdge(start, starts_late) >= self.window.start:
                    amended.append((new.pinning, key))
                else:
                    self.spans.follow(uid, OpenSpan(key, old), [(self.window.end, new)])
            update_rows(PodSpan, ["pinning"], amended)
            self.spans.flush()

    def _follow(self, pod: Pod, old: OpenSpan[PodState] | None, gone: DeletedObject | None) -> None:
        before = old.state if old else None
        state = pod_state(pod, self.interner, self.workloads, before, is_gone=gone is not None)
        if state == before and gone is None:
            return
        ended = self.window.clamp(gone.at) if gone else None
        steps = [] if state == before else steps_to(state, pod, before, self.window, ended)
        self._count(before, None if gone else state)
        self.spans.follow(pod.uid, old, steps, ended)

    def _count(self, old: PodState | None, new: PodState | None) -> None:
        for state, times in ((old, -1), (new, 1)):
            if state is not None:
                self.sums.count_pod(state, times)
                self.log.count_pod(state, times)
                if state.node:
                    self.touched_nodes.add(state.node)


def pod_state(
    pod: Pod,
    interner: Interner,
    workloads: Workloads,
    before: PodState | None = None,
    *,
    is_gone: bool = False,
) -> PodState:
    detail = ""
    deletion = None if is_gone or pod.is_finished else pod.deletion
    if pod.annotations or pod.waiting_reason or pod.oom_killed or deletion:
        reason = _STEADY_REASON.get(pod.waiting_reason, pod.waiting_reason)
        # A kubelet's messages count its retries; the scheduler's say what is wrong.
        message = "" if pod.node else pod.waiting_message
        detail = stored.encode(PodDetail(pod.annotations, deletion, reason, message, pod.oom_killed))
    return PodState(
        pod.namespace,
        pod.name,
        pod.node,
        workloads.name(pod, before.workload if before else None),
        pod.phase,
        category_of(pod),
        *interner.ids(pod),
        pod.created,
        pod.scheduled,
        pod.charged_until if deletion else None,
        stored.encode(pod.claims) if pod.claims else "",
        before.pinning if before and not pod.is_finished else "",
        detail,
    )


def _open_spans(spans: QuerySet[PodSpan]) -> Iterator[tuple[str, OpenSpan[PodState]]]:
    for key, uid, *state in spans.values_list("id", "uid", *PodState._fields):
        yield uid, OpenSpan(key, PodState(*state))
