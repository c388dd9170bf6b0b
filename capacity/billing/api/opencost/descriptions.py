"""Joins the chargeback's lines with the activity of their pods."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from capacity.accounting.periods import Period
from capacity.billing.api.opencost.activity import Activity, ActivityReader
from capacity.billing.api.opencost.properties import label_properties, shared
from capacity.pricing.lines import Line


@dataclass
class Description:
    active: Period
    properties: dict[str, str]  # besides those in the line's keys
    limit_seconds: Counter[str] = field(default_factory=Counter)
    used_seconds: Counter[str] = field(default_factory=Counter)


class Descriptions:
    """Describes the lines of one set. `keys` are those by which the chargeback grouped them."""

    def __init__(
        self,
        readers: Sequence[ActivityReader],
        period: Period,
        lines: Sequence[Line],
        keys: tuple[str, ...],
        *,
        with_labels: bool,
    ) -> None:
        self._period, self._keys, self._with_labels = period, keys, with_labels
        self._clusters = {reader.cluster.name: reader.cluster for reader in readers}
        self._namespace_labels: dict[tuple[str, str], Mapping[str, str]] = {}
        self._found: dict[tuple[str, ...], Description] = {}
        wanted = {self._key(line.keys) for line in lines if "namespace" in line.keys}
        namespaces = defaultdict(set)
        for line in lines:
            if "namespace" in line.keys:
                namespaces[line.keys["cluster"]].add(line.keys["namespace"])
        for reader in readers:
            cluster = reader.cluster
            if period.start < (cluster.expired_before or 0):
                continue  # only the daily summaries are complete, and they do not say when pods ran
            visible = reader.visible(period, namespaces[cluster.name])
            for labels in visible.values():
                self._namespace_labels |= {(cluster.name, name): each for name, each in labels.items()}
            for activity in reader.read(visible, keys, with_labels=with_labels):
                if (key := self._key(activity.keys)) in wanted:
                    self._add(key, activity, reader)

    def of(self, line: Line) -> Description:
        cluster = self._clusters[line.keys["cluster"]]
        observed = self._period.within(cluster.first_snapshot or 0, cluster.last_snapshot or 0)
        # A line outside the snapshots is an invoice or a correction alone.
        found = self._found.get(self._key(line.keys)) or Description(
            observed if observed.seconds else self._period, {}
        )
        # Unmounted claims and unused quota cost money while no pod runs, and a coarse line holds them.
        is_coarse = {"pod", "workload", "container"}.isdisjoint(self._keys)
        outlasts_pods = is_coarse and (line.storage_gib_hours or line.costs["unused_quota"])
        inherited = self._namespace_labels.get((cluster.name, line.keys.get("namespace", "")), {})
        return Description(
            observed if outlasts_pods else found.active,
            found.properties | label_properties(inherited, of_namespace=True),
            found.limit_seconds,
            found.used_seconds,
        )

    def _key(self, values: Mapping[str, str]) -> tuple[str, ...]:
        return tuple([values.get(key, "") for key in self._keys])

    def _add(self, key: tuple[str, ...], activity: Activity, reader: ActivityReader) -> None:
        labels = label_properties(activity.labels) if self._with_labels else {}
        properties = labels
        if node := activity.keys.get("node"):
            place = {"node": node, "providerid": reader.provider_id(node)}
            properties = labels | {name: value for name, value in place.items() if value}
        if (known := self._found.get(key)) is None:
            known = self._found[key] = Description(activity.period, properties)
        elif known.active != activity.period:
            known.active = covering(known.active, activity.period)
        for sums, rates in ((known.limit_seconds, activity.limits), (known.used_seconds, activity.used)):
            for name, rate in rates.items():
                sums[name] = sums.get(name, 0) + rate * activity.seconds
        if known.properties != properties:
            # Activity comes oldest first, so a pod that was relabelled has its last labels.
            known.properties = shared(known.properties, properties) | (labels if "pod" in self._keys else {})


def covering(one: Period, other: Period) -> Period:
    return Period(min(one.start, other.start), max(one.end, other.end))
