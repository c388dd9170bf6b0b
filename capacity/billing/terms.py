"""The stored entries as the plain value that the calculation takes."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import msgspec

from accounts.models import Team
from capacity.billing import models
from capacity.history.models import Cluster
from capacity.pricing.terms import Correction, Dated, Invoice, Terms


def load_terms() -> Terms:
    return Terms(
        currency=models.Book.current().currency,
        rates=_terms(models.Rate.listed()),
        node_prices=_terms(models.NodePrice.listed()),
        static_nodes=_terms(models.StaticNodes.listed()),
        owners=_terms(models.OwnershipRule.listed()),
        team_ids=dict(Team.objects.order_by("pk").values_list("name", "pk")),
        shared_namespaces=_terms(models.SharedNamespace.listed()),
        fixed_sums=_terms(models.FixedSum.listed()),
        markups=_terms(models.Markup.listed()),
        quota_tags=_terms(models.QuotaTag.listed()),
        budgets=_terms(models.PoolBudget.listed().filter(billed=True)),
        invoices=_terms(models.Invoice.listed()),
        corrections=_terms(models.Correction.objects.select_related("cluster", "team")),
    )


def terms_between(terms: Terms, start: date, end: date) -> Terms:
    """Without what has no bearing on the days from `start` up to `end`."""

    def bears(entry: Dated | Invoice | Correction) -> bool:
        if isinstance(entry, Dated):
            return (entry.start or start) < end and (entry.end or end) > start
        return start <= entry.month < end

    lists = {name: value for name, value in msgspec.structs.asdict(terms).items() if isinstance(value, tuple)}
    return msgspec.structs.replace(terms, **{name: tuple(filter(bears, lists[name])) for name in lists})


def pool_budgets(cluster: Cluster, day: date) -> dict[str, int]:
    """The millicores of each pooled namespace, billed or not."""
    budgets = _terms(models.PoolBudget.listed())
    in_force = (budget for budget in budgets if budget.applies(cluster.name, day))
    # A budget that names the cluster comes last, and so wins.
    return {each.namespace: each.millicores for each in sorted(in_force, key=lambda each: each.cluster)}


def _terms(entries: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(entry.as_term() for entry in entries)
