"""Says which namespaces a team owned, and when. It uses billing's rules, so access and cost agree."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from itertools import chain, pairwise
from typing import Any, cast

from django.db.models import Q, QuerySet

from capacity.accounting.objects import Namespace
from capacity.accounting.periods import Period, day_of, midnight
from capacity.billing.models import Assignment, OwnershipRule
from capacity.billing.terms import team_terms
from capacity.history import stored
from capacity.history.models import Cluster, CurrentTally, Level, ObjectSpan, PodSpan
from capacity.history.read import ClusterView
from capacity.history.times import reporting_zone
from capacity.pricing.owners import Owners, is_pattern
from capacity.pricing.terms import Terms


def clusters_of(team_ids: Collection[int]) -> set[int | None]:
    """Returns the ids of clusters that the teams' rules name, at any date. A None among them means all."""
    if not team_ids:
        return set()
    assigned = Assignment.objects.filter(team__in=team_ids).order_by().values_list("cluster_id", flat=True)
    return set(_rules_of(team_ids).order_by().values_list("cluster_id", flat=True).union(assigned))


def namespaces_of(team_ids: Collection[int], cluster: Cluster, at: int) -> set[str]:
    return namespaces_by_cluster(team_ids, {cluster: at})[cluster.pk]


def namespaces_by_cluster(team_ids: Collection[int], instants: Mapping[Cluster, int]) -> dict[int, set[str]]:
    """Returns the teams' namespaces by cluster id. The clusters at their last snapshots are read together."""
    owned: dict[int, set[str]] = {cluster.pk: set() for cluster in instants}
    named: dict[int | None, set[str]] = defaultdict(set)
    if team_ids and instants:
        for cluster_id, name in (
            _rules_of(team_ids).filter(_in(instants)).values_list("cluster_id", "namespace")
        ):
            named[cluster_id].add(name)
    if not (names := set().union(*named.values())):
        return owned
    only = None if any(map(is_pattern, names)) else names
    terms, labels = _terms(instants, only), _namespace_labels(instants, only)
    for cluster, at in instants.items():
        own, known = named[None] | named[cluster.pk], labels[cluster.pk]
        owners = Owners(terms, cluster.name, day_of(at, reporting_zone()))
        candidates = known if any(map(is_pattern, own)) else own
        owned[cluster.pk] = {
            name for name in candidates if owners.payer(name, known.get(name, {})).team_id in team_ids
        }
    return owned


def payers_of(view: ClusterView) -> Callable[[str], str]:
    """Returns a function that names the team that pays for a namespace, or gives "" if none does."""
    labels = {each.name: each.cost_labels for each in view.objects("Namespace", Namespace)}
    owners = Owners(
        _terms([view.cluster], view.namespaces), view.cluster.name, day_of(view.at, reporting_zone())
    )
    return cache(lambda namespace: owners.payer(namespace, labels.get(namespace, {})).team)


def periods_of(
    team_ids: Collection[int], cluster: Cluster, namespace: str, start: int, end: int
) -> list[Period]:
    """Returns when the teams owned a namespace. Owners change only with a rule's dates or the labels."""
    terms, zone = _terms([cluster], [namespace]), reporting_zone()
    spans = ObjectSpan.objects.filter(cluster=cluster, kind="Namespace", name=namespace).during(start, end)
    labelled = [
        (since, end if until is None else until, _labels(data))
        for since, until, data in spans.values_list("start", "end", "data")
    ]
    edges = {midnight(day, zone) for rule in terms.owners for day in (rule.start, rule.end) if day}
    edges.update(edge for since, until, _ in labelled for edge in (since, until))
    periods: list[Period] = []
    for first, last in pairwise(sorted({start, end, *(edge for edge in edges if start < edge < end)})):
        labels = next((each for since, until, each in labelled if since <= first < until), {})
        if Owners(terms, cluster.name, day_of(first, zone)).payer(namespace, labels).team_id in team_ids:
            follows_on = periods and periods[-1][1] == first
            periods.append(Period(periods.pop().start if follows_on else first, last))
    return periods


def _rules_of(team_ids: Collection[int]) -> QuerySet[OwnershipRule]:
    """Returns the teams' rules, and those that read the team from a label, which may name any team."""
    return OwnershipRule.objects.filter(Q(team__in=team_ids) | ~Q(team_label=""))


def _in(clusters: Iterable[Cluster]) -> Q:
    return Q(cluster=None) | Q(cluster__in=[each.pk for each in clusters])


def _terms(clusters: Iterable[Cluster], namespaces: Collection[str] | None) -> Terms:
    """Loads the rules that can match the namespaces, for all teams, since another's may take precedence."""
    rules = OwnershipRule.objects.filter(_in(clusters))
    if namespaces is not None:
        general = Q(namespace__contains="*") | Q(namespace__contains="?")
        rules = rules.filter(general | Q(namespace__in=namespaces))
    owners = OwnershipRule.terms_of(rules)
    reads_labels = any(rule.team_label for rule in owners)
    return Terms(owners=owners, **(team_terms() if reads_labels else {}))


def _namespace_labels(
    instants: Mapping[Cluster, int], only: Collection[str] | None
) -> dict[int, dict[str, Mapping[str, str]]]:
    """Returns the labels by cluster id and namespace.

    Without `only`, it adds the namespaces that pods and quotas name. A dump may lack their Namespace objects.
    """
    past = {cluster: at for cluster, at in instants.items() if at != cluster.last_snapshot}
    present = [cluster.pk for cluster in instants if cluster not in past]
    objects = [ObjectSpan.objects.filter(cluster__in=present).current()]
    objects += [ObjectSpan.objects.filter(cluster=cluster).at(at) for cluster, at in past.items()]
    found: dict[int, dict[str, Mapping[str, str]]] = defaultdict(dict)
    if only is None:
        with_pods = CurrentTally.objects.filter(cluster__in=present, level=Level.NAMESPACE)
        naming: list[QuerySet[Any]] = [each.filter(kind="ResourceQuota") for each in objects]
        naming += [PodSpan.objects.filter(cluster=cluster).at(at).distinct() for cluster, at in past.items()]
        for cluster_id, name in chain(
            with_pods.values_list("cluster_id", "name"),
            *(each.values_list("cluster_id", "namespace") for each in naming),
        ):
            found[cluster_id][name] = {}
    for spans in objects:
        described = spans.filter(Q() if only is None else Q(name__in=only), kind="Namespace")
        for cluster_id, name, data in described.values_list("cluster_id", "name", "data"):
            found[cluster_id][name] = _labels(data)
    return found


def _labels(data: str) -> Mapping[str, str]:
    return cast(Namespace, stored.decode_object("Namespace", data)).cost_labels
