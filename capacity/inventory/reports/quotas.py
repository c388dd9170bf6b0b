"""Each key of each quota: its hard limit, our count of its usage, and the cluster's own count."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString

from accounts.viewer import Viewer
from capacity.accounting.dra_quota import resource_claim_key
from capacity.accounting.objects import Claim, Namespace, Quota
from capacity.accounting.quota import claim_key, covers_namespace, describe_scope, pod_key, quota_used
from capacity.accounting.resources import Milli, Number, add_into, from_milli
from capacity.accounting.snapshot import POD
from capacity.history.read import ClusterView
from capacity.inventory.claim_quotas import ClaimQuotas, is_extended_key
from capacity.inventory.columns import QUOTA_TABS, charges_page
from capacity.reporting.core import Column, Query, Report, Result, Row
from capacity.reporting.formatting import listing
from capacity.reporting.instant import CLUSTER_COLUMN, cluster_views
from capacity.reporting.layout import Layout, PageColumn
from capacity.reporting.options import INSTANT_OPTIONS, Option
from capacity.reporting.scope import reach_of
from capacity.web.templatetags import figures
from capacity.web.templatetags.components import badge

_CLAIM = "PersistentVolumeClaim"


class QuotaKey(NamedTuple):
    """One key of one quota. Amounts are thousandths."""

    quota: Quota
    namespaces: Sequence[str]  # one, or those that share a ClusterResourceQuota
    key: str
    hard: int
    used: int | None
    reported_used: int | None
    of_claims: int = 0  # the part of `used` that ResourceClaims add to an extended resource

    @property
    def kind(self) -> str:
        return "ResourceQuota" if self.quota.namespace else "ClusterResourceQuota"

    @property
    def description(self) -> str:
        place = f" in {self.quota.namespace}" if self.quota.namespace else ", shared between namespaces"
        scopes = listing(describe_scope(scope) for scope in self.quota.scopes)
        return f"Quota {self.quota.name}{place}{f', for the scope {scopes}' if scopes else ''}."

    @property
    def is_counted_from_pods(self) -> bool:
        return self.used is not None and pod_key(self.key) is not None and not self.of_claims

    @property
    def best_used(self) -> int | None:
        return self.reported_used if self.used is None else self.used

    @property
    def fill(self) -> Decimal | None:
        """Returns used over hard. A hard limit of zero forbids a resource, and has no fill while unused."""
        if self.best_used is None or not (self.hard or self.best_used):
            return None
        return Decimal(self.best_used * 10_000 // self.hard) / 10_000 if self.hard else Decimal(1)


def quota_keys(view: ClusterView, reach: ClusterView | None = None) -> list[QuotaKey]:
    """Returns the view's quota keys. A shared quota is counted only if `reach` shows all its namespaces."""
    reach = reach or view
    own = view.objects("ResourceQuota", Quota)
    shared = view.objects("ClusterResourceQuota", Quota)
    namespaces = view.widened().objects("Namespace", Namespace) if shared else []
    members = [(quota, _members(quota, namespaces)) for quota in shared]
    members = [
        (quota, names) for quota, names in members if view.namespaces is None or any(map(view.shows, names))
    ]
    counter = _Counter(reach if members else view, [*own, *shared], namespaces)
    entries = [entry for quota in own for entry in counter.keys_of(quota, [quota.namespace])]
    for quota, names in members:
        if all(map(reach.shows, names)):
            entries += counter.keys_of(quota, names)
        else:
            shown = [name for name in names if reach.shows(name)]
            entries += [
                QuotaKey(quota, shown, key, hard, None, None) for key, hard in sorted(quota.hard.items())
            ]
    return entries


class _Counter:
    def __init__(self, view: ClusterView, quotas: Sequence[Quota], namespaces: Sequence[Namespace]) -> None:
        self.view = view
        self.known_namespaces = {each.name for each in namespaces}
        self.charges = view.pod_charges() if quotas else {}
        self.resource_claims = ClaimQuotas(view)
        self.claims: dict[str, list[Claim]] = defaultdict(list)
        if any(map(claim_key, {key for quota in quotas for key in quota.hard})):
            for claim in view.objects(_CLAIM, Claim):
                self.claims[claim.namespace].append(claim)

    def keys_of(self, quota: Quota, names: Sequence[str]) -> Iterator[QuotaKey]:
        claims = [claim for name in names for claim in self.claims[name]]
        is_whole = bool(quota.namespace) or self._has_every_member(quota)
        charges = self._charges(names)
        has_pods = self._knows(POD, names) and bool(charges or not self._dump_left_out(quota, pod_key))
        has_claims = self._knows(_CLAIM, names) and bool(claims or not self._dump_left_out(quota, claim_key))
        used = quota_used(
            quota, charges if is_whole and has_pods else None, claims if is_whole and has_claims else None
        )
        for key, hard in sorted(quota.hard.items()):
            amount, added = used[key], None
            if is_whole and resource_claim_key(key):
                amount = self.resource_claims.used(quota, key, names)
            elif amount is not None and is_extended_key(key):
                added = self.resource_claims.added(quota, key, names, amount)
                amount = None if added is None else amount + added
            yield QuotaKey(quota, names, key, hard, amount, quota.reported_used.get(key), added or 0)

    def _dump_left_out(self, quota: Quota, counts: Callable[[str], str | None]) -> bool:
        """Whether the quota's status counts objects of a kind of which a dump has none in its namespaces.

        A dump with Namespaces counts as the whole cluster, even if it has the pods of only some of them.
        """
        is_imported = self.view.cluster.last_listed is None
        return is_imported and any(amount and counts(key) for key, amount in quota.reported_used.items())

    def _has_every_member(self, quota: Quota) -> bool:
        """Whether all the namespaces of a shared quota were read.

        A tenant's dump counts as the whole cluster, so only the quota's status shows what it lacks.
        """
        if not quota.reported_namespaces:
            return self.view.knows("Namespace") and self.view.knows(POD)
        return all(
            self.charges.get(name)
            or self.claims[name]
            or (name in self.known_namespaces and name not in quota.charged_namespaces)
            for name in quota.reported_namespaces
        )

    def _knows(self, kind: str, names: Sequence[str]) -> bool:
        return all(self.view.knows(kind, name) for name in names or [""])

    def _charges(self, names: Sequence[str]) -> Mapping[str, Milli]:
        if len(names) == 1:
            return self.charges.get(names[0], {})
        charges: dict[str, Milli] = defaultdict(dict)
        for name in names:
            for traits, charge in self.charges.get(name, {}).items():
                add_into(charges[traits], charge)
        return charges


def _members(quota: Quota, namespaces: Sequence[Namespace]) -> list[str]:
    """Returns a shared quota's namespaces: by selector if the Namespace is known, else from its status."""
    unseen = set(quota.reported_namespaces) - {each.name for each in namespaces}
    return sorted(unseen.union(each.name for each in namespaces if covers_namespace(quota, each)))


def quota_list(viewer: Viewer, query: Query) -> Result:
    instant = cluster_views(viewer, query, needs=["ResourceQuota"])
    rows = []
    for view in instant.views:
        rows += [
            _row(view, entry)
            for entry in quota_keys(view, reach_of(view))
            if query["resource"] in (None, entry.key)
        ]
    return instant.result(rows)


def _row(view: ClusterView, entry: QuotaKey) -> Row:
    used, reported = entry.used, entry.reported_used
    return {
        "cluster": view.cluster.name,
        "namespace": entry.quota.namespace or None,
        "quota": entry.quota.name,
        "resource": entry.key,
        "scopes": [describe_scope(scope) for scope in entry.quota.scopes],
        "hard": from_milli(entry.hard),
        "used": _number(used),
        "reported_used": _number(reported),
        "difference": None if used is None or reported is None else from_milli(reported - used),
        "headroom": None if entry.best_used is None else from_milli(entry.hard - entry.best_used),
        "fill": entry.fill,
        "kind": entry.kind,
        "namespaces": list(entry.namespaces),
    }


def _number(amount: int | None) -> Number | None:
    return None if amount is None else from_milli(amount)


def _reported(row: Row) -> SafeString:
    figure = figures.amount(row["reported_used"], row["resource"])
    if not row["difference"]:
        return format_html('<span class="muted">{}</span>', figure)
    return format_html("{} {}", badge("differs", "warning", "Admission goes by this figure"), figure)


def _quota_name(row: Row) -> SafeString:
    notes = [
        *row["scopes"],
        *([] if row["namespace"] else [f"shared by {len(row['namespaces'])} namespaces"]),
    ]
    return format_html("{}<small>{}</small>", row["quota"], ", ".join(notes))


QUOTAS = Report(
    name="quotas",
    title="Quotas",
    description="Each key of each quota. Every quota applies in full, so rows never add up.",
    columns=(
        CLUSTER_COLUMN,
        Column("namespace", "Namespace", help="Null for a ClusterResourceQuota.", nullable=True),
        Column("quota", "Quota"),
        Column("resource", "Resource", help="The key, as the quota spells it."),
        Column("scopes", "Scopes", "list", "All of them must match for an object to be charged."),
        Column("hard", "Hard", "quantity"),
        Column("used", "Used", "quantity", "Counted from the pods and claims.", nullable=True),
        Column("reported_used", "Reported", "quantity", "The cluster's status.used.", nullable=True),
        Column(
            "difference", "Difference", "quantity", "Reported less used. Admission goes by reported.", True
        ),
        Column(
            "headroom", "Headroom", "quantity", "Hard less used, or less reported if used is unknown.", True
        ),
        Column("fill", "Fill", "ratio", "Used, or else reported, over hard.", nullable=True),
        Column("kind", "Kind", shown=False),
        Column("namespaces", "Applies to", "list", shown=False),
    ),
    options=(*INSTANT_OPTIONS, Option("resource", "Only this key, such as requests.cpu.")),
    run=quota_list,
    layout=Layout(
        columns=(
            "namespace",
            "resource",
            PageColumn("Quota", _quota_name, "quota", is_name=True),
            "cluster",
            "fill",
            "used",
            "hard",
            "headroom",
            PageColumn("Reported", _reported, "-reported_used", "The cluster's status.used.", True),
        ),
        answer="fill",
        opens={"resource": charges_page},
        nothing="No namespace has a ResourceQuota.",
        ordering="-fill",
        tabs=QUOTA_TABS,
    ),
)
