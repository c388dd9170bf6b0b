"""Names the workload behind each pod."""

from collections.abc import Sequence
from typing import cast

from django.db.models import Q

from capacity.accounting.objects import Workload
from capacity.accounting.pods import Owner, Pod
from capacity.accounting.snapshot import Listing
from capacity.accounting.workload_names import INTERMEDIATE_KINDS, inferred_parent, workload_of
from capacity.history import stored
from capacity.history.models import Cluster, ObjectSpan
from capacity.history.record.listings import mentioned

_Key = tuple[str, str, str]  # namespace, kind, name


class Workloads:
    def __init__(self, cluster: Cluster, listings: Sequence[Listing]) -> None:
        self.cluster = cluster
        self._parents: dict[_Key, Owner | None] = {
            (item.namespace, listing.kind, item.name): cast(Workload, item).owner
            for listing in listings
            if listing.kind in INTERMEDIATE_KINDS
            for item, _ in mentioned(listing)
        }

    def load(self, pods: Sequence[Pod]) -> None:
        """Reads the stored owners of these pods that the snapshot does not hold."""
        for kind in INTERMEDIATE_KINDS:
            owners = {
                pod.owner
                for pod in pods
                if pod.owner
                and pod.owner.kind == kind
                and (pod.namespace, kind, pod.owner.name) not in self._parents
            }
            wanted = Q(uid__among={owner.uid for owner in owners})
            if names := {owner.name for owner in owners if not owner.uid}:  # only in handwritten files
                wanted |= Q(name__in=names)
            spans = ObjectSpan.objects.filter(wanted, cluster=self.cluster, kind=kind).current()
            for data in spans.values_list("data", flat=True):
                item = cast(Workload, stored.decode_object(kind, data))
                self._parents.setdefault((item.namespace, kind, item.name), item.owner)

    def name(self, pod: Pod, before: str | None) -> str:
        """Returns `Kind/name`. While the owner is unknown, the pod keeps its stored workload, `before`."""
        owner = pod.owner
        if owner and owner.kind in INTERMEDIATE_KINDS:
            key = (pod.namespace, owner.kind, owner.name)
            if key in self._parents:
                owner = self._parents[key] or owner
            elif before and not before.startswith(("Pod/", f"{owner.kind}/")):
                owner = Owner(*before.split("/", 1))
            else:
                owner = inferred_parent(owner, pod) or owner
        return workload_of(pod, owner)
