"""Loads the stored billing rules as `Terms`, the plain value that the calculation takes."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, date
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

import capacity
from accounts.models import Team
from capacity.accounting.periods import midnight
from capacity.billing import models
from capacity.billing.bills.read import current_bills
from capacity.billing.list_prices.matching import list_price_terms
from capacity.billing.rule_kinds import RULE_KINDS
from capacity.history.models import Cluster
from capacity.history.stored import digest, encode
from capacity.pricing.teams import TeamDirectory
from capacity.pricing.terms import CloudBill, Correction, Dated, Invoice, Payer, Terms


def load_terms() -> Terms:
    rules: dict[str, Any] = {
        kind.terms_field: kind.model.terms_of(kind.model.for_pricing()) for kind in RULE_KINDS
    }
    teams = team_terms()
    directory = TeamDirectory(teams["team_ids"], teams["former_team_ids"])
    corrections = _terms(models.Correction.objects.select_related("cluster", "team"))
    currency = models.Book.current().currency
    return Terms(
        **rules,
        **teams,
        currency=currency,
        list_prices=list_price_terms(currency),
        bills=bill_terms(currency),
        corrections=tuple(_with_team(each, directory) for each in corrections),
    )


def terms_version(terms: Terms) -> str:
    """Returns a digest of the rates and rules. A stored answer holds only while this stays the same."""
    return digest(encode(terms))


@cache
def source_digest() -> str:
    """Digests Ullage's source, so that no release shows an answer that another has worked out."""
    whole = hashlib.blake2b(digest_size=16)
    for path in sorted(map(str, Path(capacity.__file__).parent.rglob("*.py"))):
        whole.update(Path(path).read_bytes())
    return whole.hexdigest()


def bill_terms(currency: str) -> tuple[CloudBill, ...]:
    """Leaves out bills that were imported before the currency was changed."""
    return tuple(
        CloudBill(
            id=each.amortised.pk,
            name=str(each.bill),
            month=each.bill.month,
            version=each.version,
            is_final=each.is_final,
            is_amortised=each.has_effective,
            start=min(each.amortised.start, midnight(each.bill.month, UTC)),
            reaches=each.reaches,
            horizon=min(each.amortised.end, int(each.amortised.imported_at.timestamp())),
            accounts=tuple(each.amortised.accounts),
        )
        for each in reversed(current_bills())
        if each.currency == currency
    )


def team_terms() -> dict[str, Any]:
    """Returns the fields of `Terms` that say which team a name stands for."""
    teams = list(Team.objects.order_by("-pk").values_list("pk", "name", "former_names"))
    return {
        "team_ids": {name: pk for pk, name, _ in reversed(teams)},
        "former_team_ids": {name: pk for pk, _, names in teams for name in names},
    }


def team_directory() -> TeamDirectory:
    teams = team_terms()
    return TeamDirectory(teams["team_ids"], teams["former_team_ids"])


def _with_team(correction: Correction, directory: TeamDirectory) -> Correction:
    """A correction may have been booked under a label's value, before that team existed."""
    if correction.payer.team_id:
        return correction
    team, team_id = directory.find(correction.payer.team)
    return msgspec.structs.replace(correction, payer=Payer(team, correction.payer.cost_center, team_id))


def terms_between(terms: Terms, start: date, end: date) -> Terms:
    """Keeps only the rules that apply on some day from `start` up to `end`."""

    def applies(rule: Dated | Invoice | Correction | CloudBill) -> bool:
        if isinstance(rule, Dated):
            return (rule.start or start) < end and (rule.end or end) > start
        return start <= rule.month < end

    lists = {name: value for name, value in msgspec.structs.asdict(terms).items() if isinstance(value, tuple)}
    return msgspec.structs.replace(terms, **{name: tuple(filter(applies, lists[name])) for name in lists})


def pool_budgets(cluster: Cluster, day: date) -> dict[str, int]:
    """Returns the budget of each pooled namespace in millicores, whether it is billed or not."""
    budgets = _terms(models.PoolBudget.listed())
    in_force = (budget for budget in budgets if budget.applies(cluster.name, day))
    # A budget that names the cluster comes last, and so wins.
    return {each.namespace: each.millicores for each in sorted(in_force, key=lambda each: each.cluster)}


def _terms(rules: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(rule.as_term() for rule in rules)
