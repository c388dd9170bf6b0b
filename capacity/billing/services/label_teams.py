"""Creates the teams that namespace labels name, so that they can be renamed and given members.

Such a team has no members, grants or groups. Setting a label therefore shows nothing to anyone new.
"""

from collections.abc import Iterator
from datetime import date
from typing import cast

from django.db import transaction

from accounts import teams
from accounts.errors import AccountError
from accounts.viewer import OPERATOR
from capacity.accounting.objects import Namespace
from capacity.accounting.periods import day_of
from capacity.billing.models import Book, OwnershipRule
from capacity.billing.terms import team_directory, team_terms
from capacity.history import stored
from capacity.history.models import Cluster, ObjectSpan
from capacity.history.times import reporting_zone
from capacity.pricing.owners import Owners
from capacity.pricing.terms import Terms


def create_label_teams(cluster: Cluster | None = None) -> None:
    """Looks at one cluster's current namespaces, or without a cluster at all that were ever stored."""
    if not OwnershipRule.objects.exclude(team_label="").exists():
        return
    if not (names := dict.fromkeys(_names_without_team(cluster))):
        return
    with transaction.atomic():
        Book.locked()
        directory = team_directory()
        for name in names:
            if not directory.find(name)[1]:
                try:
                    teams.create_label_team(OPERATOR, name)
                except AccountError:  # another spelling of it came first, or it cannot be a team's name
                    continue


def _names_without_team(cluster: Cluster | None) -> Iterator[str]:
    rules = OwnershipRule.terms_of(OwnershipRule.listed())
    terms, zone = Terms(owners=rules, **team_terms()), reporting_zone()
    changes = sorted({day for rule in rules for day in (rule.start, rule.end) if day})
    spans = ObjectSpan.objects.filter(kind="Namespace")
    if cluster:
        spans = spans.filter(cluster=cluster).current()
    owners: dict[tuple[str, date], Owners] = {}
    for where, start, end, data in spans.order_by("start", "name").values_list(
        "cluster__name", "start", "end", "data"
    ):
        namespace = cast(Namespace, stored.decode_object("Namespace", data))
        first, last = day_of(start, zone), day_of(end, zone) if end else date.max
        # The same rules apply from one change to the next, so one day stands for each such period.
        opening = max((day for day in changes if day <= first), default=date.min)
        for day in (opening, *(day for day in changes if first < day <= last)):
            if (where, day) not in owners:
                owners[where, day] = Owners(terms, where, day)
            payer = owners[where, day].payer(namespace.name, namespace.cost_labels)
            if payer.team and not payer.team_id:
                yield payer.team
