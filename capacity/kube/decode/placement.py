"""The fields of a pod's spec that say where it may run."""

from msgspec import field

from capacity.accounting import pods
from capacity.accounting.pods import NodeTerm, Placement, SpreadConstraint
from capacity.kube.decode.values import MAX_KEY, ValueCache, checked, count
from capacity.kube.decode.wire import Expression, LabelSelector, Strings, Toleration, Wire


class PodTerm(Wire, frozen=True):
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    label_selector: LabelSelector | None = None
    topology_key: str = ""
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()

    def parse(self, where: str) -> pods.PodTerm:
        return pods.PodTerm(
            topology_key=checked(self.topology_key, where, MAX_KEY),
            selector=self.label_selector.parse(where) if self.label_selector else None,
            namespaces=tuple(checked(name, where) for name in self.namespaces),
            namespace_selector=self.namespace_selector.parse(where) if self.namespace_selector else None,
            match_label_keys=tuple(checked(key, where, MAX_KEY) for key in self.match_label_keys),
            mismatch_label_keys=tuple(checked(key, where, MAX_KEY) for key in self.mismatch_label_keys),
        )


class WeightedPodTerm(Wire, frozen=True):
    pod_affinity_term: PodTerm = PodTerm()


class PodAffinity(Wire, frozen=True):
    required: tuple[PodTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[WeightedPodTerm, ...] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )

    def crosses_namespaces(self) -> bool:
        if not (self.required or self.preferred):
            return False
        terms = [*self.required, *(each.pod_affinity_term for each in self.preferred)]
        return any(term.namespaces or term.namespace_selector is not None for term in terms)


class NodeSelectorTerm(Wire, frozen=True):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


class NodeSelector(Wire, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class NodeAffinity(Wire, frozen=True):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(Wire, frozen=True):
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()
    node_affinity: NodeAffinity = NodeAffinity()


class Spread(Wire, frozen=True):
    when_unsatisfiable: str = ""
    topology_key: str = ""
    max_skew: int = 1
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = ""
    node_taints_policy: str = ""

    def parse(self, where: str) -> SpreadConstraint:
        return SpreadConstraint(
            topology_key=checked(self.topology_key, where, MAX_KEY),
            max_skew=count(self.max_skew, where),
            selector=self.label_selector.parse(where) if self.label_selector else None,
            match_label_keys=tuple(checked(key, where, MAX_KEY) for key in self.match_label_keys),
            min_domains=max(1, count(self.min_domains, where)),
            ignores_affinity=self.node_affinity_policy == "Ignore",
            honours_taints=self.node_taints_policy == "Honor",
        )


class PlacementSpec(Wire, frozen=True):
    node_name: str = ""
    node_selector: Strings = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[Spread, ...] = ()
    host_network: bool = False
    scheduler_name: str = ""
    scheduling_gates: tuple[Wire, ...] = ()
    resource_claims: tuple[Wire, ...] = ()

    def placement(self, where: str, pool: ValueCache) -> Placement:
        """`where` is the path of the spec."""
        unmodelled = {
            "scheduling gates": self.scheduling_gates,
            "resource claims": self.resource_claims,
            "another scheduler": self.scheduler_name not in ("", "default-scheduler"),
        }
        return Placement(
            node_name=checked(self.node_name, f"{where}.nodeName"),
            node_selector=pool.mapping(self.node_selector, f"{where}.nodeSelector"),
            node_terms=node_terms(self.affinity.node_affinity.required, f"{where}.affinity.nodeAffinity"),
            tolerations=tuple(each.parse(f"{where}.tolerations") for each in self.tolerations),
            host_network=self.host_network,
            unmodelled=tuple(name for name, is_present in unmodelled.items() if is_present),
            pod_affinity=tuple(
                each.parse(f"{where}.affinity.podAffinity") for each in self.affinity.pod_affinity.required
            ),
            spread=tuple(
                each.parse(f"{where}.topologySpreadConstraints")
                for each in self.topology_spread_constraints
                if each.when_unsatisfiable != "ScheduleAnyway"
            ),
        )


def node_terms(selector: NodeSelector | None, where: str) -> tuple[NodeTerm, ...] | None:
    if selector is None:
        return None
    return tuple(
        NodeTerm(
            tuple(each.parse(where) for each in term.match_expressions),
            tuple(each.parse(where) for each in term.match_fields),
        )
        for term in selector.node_selector_terms
    )
