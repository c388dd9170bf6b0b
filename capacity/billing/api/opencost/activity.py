"""Reads what OpenCost's rows hold besides costs: when their pods ran, their labels, limits and use."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from accounts.viewer import Viewer
from capacity.accounting.objects import ANNOTATION_PREFIX
from capacity.accounting.periods import Period, days
from capacity.accounting.resources import CPU, MEMORY
from capacity.billing.api.opencost.pod_groups import PodGroups
from capacity.billing.api.opencost.usage import UsageReader, WorkloadMeans, used_seconds
from capacity.billing.chargeback.query import LABEL_PREFIX
from capacity.history.database import batches
from capacity.history.models import Cluster, LabelSet, PodSpan
from capacity.history.rollup.cluster_timeline import ClusterTimeline
from capacity.history.stored import ShapeCache
from capacity.history.times import reporting_zone
from capacity.pricing.lines import UNALLOCATED, WHOLE_POD
from capacity.pricing.owners import Owners
from capacity.pricing.terms import Terms

Labels = Mapping[str, str]
_Rates = dict[str, tuple[Counter[str], Counter[str]]]  # `Activity.limits` and `used`, by container

_COLUMNS = {"node": "node", "pod": "name", "workload": "workload"}  # by chargeback key


class Activity(NamedTuple):
    """Describes like pods, or one container of each, from the first one's start to the last one's end."""

    keys: dict[str, str]  # as the chargeback's line for them has
    period: Period
    labels: Labels  # the namespace's, overridden by the pods' own if those were read
    namespace_labels: Labels
    seconds: int  # of all the pods together
    limits: Counter[str]  # of one pod, by resource, in thousandths of a core or byte
    used: Counter[str]  # by one pod in one second; see `usage.used_seconds`


class ActivityReader:
    """Reads one cluster's pods within a window. The database groups them, and nothing is priced."""

    def __init__(
        self, viewer: Viewer, terms: Terms, cluster: Cluster, window: Period, *, by_day: bool = False
    ) -> None:
        """`by_day` says that each day will be read in several parts."""
        self._viewer, self._terms, self.cluster = viewer, terms, cluster
        self._observed = window.within(cluster.first_snapshot or 0, cluster.last_snapshot or 0)
        self._timeline = ClusterTimeline(cluster, *self._observed, by_node=False)
        self._shapes = ShapeCache()
        self._usage = UsageReader(viewer, cluster)
        self._groups = PodGroups(cluster, self._observed, by_day=by_day)
        self._rates: dict[tuple[int, str, str], _Rates] = {}  # by shape, workload and namespace
        self._rates_of: Mapping[str, WorkloadMeans] | None = None

    def namespaces(self) -> set[str]:
        spans = PodSpan.objects.filter(cluster=self.cluster).during(*self._observed)
        return set(spans.values_list("namespace", flat=True).distinct())

    def provider_id(self, node: str) -> str:
        timeline = self._timeline.nodes.get(node) if self._viewer.sees_cluster(self.cluster.pk) else None
        return timeline.versions[-1][2].provider_id if timeline else ""

    def visible(self, period: Period, namespaces: Collection[str]) -> dict[Period, dict[str, Labels]]:
        """Returns the parts of a period in which the viewer may see each namespace, with its labels then."""
        period = period.within(*self._observed)
        owners = [
            (part, Owners(self._terms, self.cluster.name, day))
            for day, part in (days(*period, reporting_zone()) if self._viewer.team_ids else ())
        ]
        found: dict[Period, dict[str, Labels]] = defaultdict(dict)
        for name in namespaces if period.seconds else ():
            for start, end, labelled in self._timeline.namespace_labels(name, *period):
                for part in self._visible_parts(name, labelled.labels, Period(start, end), owners):
                    found[part][name] = labelled.labels
        return dict(sorted(found.items()))

    def read(
        self, visible: Mapping[Period, Mapping[str, Labels]], keys: Collection[str], *, with_labels: bool
    ) -> Iterator[Activity]:
        """Yields activity divided by the chargeback's `keys`, and by node too if one of them is `pod`."""
        columns = {key: name for key, name in _COLUMNS.items() if key in keys or "pod" in keys}
        label_keys = [key for key in keys if key.startswith((LABEL_PREFIX, ANNOTATION_PREFIX))]
        grouping = ["shape_id", *columns.values(), *["label_set_id"] * bool(with_labels or label_keys)]
        for period, namespaces in visible.items():
            means = self._usage.means(period, namespaces)
            by_workload = ["workload"] if "workload" not in grouping and any(means.values()) else []
            if means is not self._rates_of:  # they change from day to day
                self._rates_of, self._rates = means, {}
            for rows in batches(self._groups.during(period, namespaces, grouping + by_workload)):
                self._shapes.load(row["shape_id"] for row in rows)
                wanted = {row["label_set_id"] for row in rows if "label_set_id" in row}
                label_sets = (
                    dict(LabelSet.objects.filter(id__in=wanted).values_list("id", "labels")) if wanted else {}
                )
                for row in rows:
                    namespace, seconds = row["namespace"], int(row["seconds"])
                    labels = inherited = namespaces[namespace]
                    if own := label_sets.get(row.get("label_set_id", 0)):
                        labels = {**inherited, **{key: value for key, value in own.items() if value}}
                    values = {"cluster": self.cluster.name, "namespace": namespace}
                    for key, column in columns.items():
                        values[key] = row[column]
                    for key in label_keys:
                        values[key] = labels.get(key.removeprefix(LABEL_PREFIX)) or UNALLOCATED
                    kind = row["shape_id"], row.get("workload", ""), namespace
                    if kind not in self._rates:
                        self._rates[kind] = self._each_second(
                            *kind[:2], means[namespace], by_container="container" in keys
                        )
                    active = Period(row["first"], row["last"])
                    for name, rates in self._rates[kind].items():
                        yield Activity(
                            values | {"container": name}, active, labels, inherited, seconds, *rates
                        )

    def _visible_parts(
        self, namespace: str, labels: Labels, period: Period, owners: list[tuple[Period, Owners]]
    ) -> Iterator[Period]:
        viewer, cluster_id = self._viewer, self.cluster.pk
        if any(grant.covers(cluster_id, namespace) for grant in viewer.grants):
            yield period
        elif any(grant.covers(cluster_id, namespace) for grant in viewer.team_limits):
            for day, rules in owners:
                if rules.payer(namespace, labels).team_id in viewer.team_ids:
                    yield from filter(lambda part: part.seconds, [day.within(*period)])

    def _each_second(
        self, shape_id: int, workload: str, means: WorkloadMeans, *, by_container: bool
    ) -> _Rates:
        """Adds up the limits of the running containers, as OpenCost does. A missing limit counts as 0."""
        rates: _Rates = {WHOLE_POD: (Counter(), Counter())}
        for container in self._shapes[shape_id].shape.containers:
            if container.role != "init":
                limits, used = rates.setdefault(
                    container.name if by_container else WHOLE_POD, (Counter(), Counter())
                )
                limits.update({name: container.limits.get(name, 0) for name in (CPU, MEMORY)})
                used.update(used_seconds(container, means.get((workload, container.name)), 1))
        return {name: (+limits, +used) for name, (limits, used) in rates.items()}
