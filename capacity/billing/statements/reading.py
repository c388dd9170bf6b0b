"""A statement as one viewer may see it. Nothing here reads the history or today's rates."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import NamedTuple

import msgspec
from django.db.models.fields.json import KT

from accounts.viewer import Viewer
from capacity.billing.chargeback.coverage import Coverage
from capacity.billing.chargeback.query import CostQueryError
from capacity.billing.models import Statement, StatementLine
from capacity.billing.months import parse_month
from capacity.billing.services.statements import statement_get, unpacked
from capacity.billing.statements.concerns import Concern
from capacity.billing.statements.keys import DETAIL_KEYS, LINE_KEYS, regrouped
from capacity.billing.terms import team_directory
from capacity.history.database import batches
from capacity.pricing.lines import UNALLOCATED, Line
from capacity.pricing.money import from_cents
from capacity.pricing.teams import TeamDirectory
from capacity.pricing.terms import Terms

Where = Mapping[str, str]
_decode_pods = msgspec.json.Decoder(list[Line]).decode


class LineSummary(NamedTuple):
    """A stored line's payer, place and total, which are all that is needed to select it."""

    number: int
    cluster_id: int
    team_id: int | None
    namespace: str  # empty on a cluster's own line
    total: Decimal
    group: str
    keys: dict[str, str]
    adjustment: str  # its part of the difference from an invoice


LineFilter = Callable[[LineSummary], bool]


def statement_for(viewer: Viewer, name: str) -> "StatementView":
    return StatementView(viewer, statement_get(name))


def statements_for(viewer: Viewer) -> list["StatementView"]:
    return [StatementView(viewer, each) for each in Statement.objects.defer("terms")]


class StatementView:
    def __init__(self, viewer: Viewer, statement: Statement) -> None:
        self.viewer = viewer
        self.statement = statement
        self.id = statement.id
        self.month = parse_month(statement.id)
        self.currency = statement.currency

    @cached_property
    def visible(self) -> dict[int, LineSummary]:
        """Returns the lines that the viewer may see, by number, without loading their figures."""
        lines = _summaries(self.id, self.statement.closed_at)
        return {
            line.number: line
            for line in (lines if self.viewer.sees_everything else filter(self._shows, lines))
        }

    def filter_for(self, where: Where) -> LineFilter:
        """Returns a test for the `LINE_KEYS` of `where`, and for its `line`, such as `__idle__`.

        The test goes by the ids of the team and the cluster, so it also suits another month's lines.
        """
        team = self._team_named(where["team"]) if "team" in where else None
        clusters = {line.keys["cluster"]: line.cluster_id for line in self.visible.values()}
        by_name = {key: where[key] for key in ("cost-center", "namespace") if key in where}

        def selects(line: LineSummary) -> bool:
            return (
                (team is None or self.team_of(line) == team)
                and ("cluster" not in where or line.cluster_id == clusters.get(where["cluster"]))
                and ("line" not in where or (line.namespace, line.group) == ("", where["line"]))
                and by_name.items() <= line.keys.items()
            )

        return selects

    def narrowed(self, selects: LineFilter) -> "StatementView":
        view = copy(self)
        view.visible = {number: line for number, line in self.visible.items() if selects(line)}
        return view

    def team_of(self, line: LineSummary) -> int | str:
        """Returns the id of the team that pays for a line, or else the name that the line has for it.

        A line that was closed before its team existed has only the value of a label.
        """
        name = line.keys.get("team", "")
        return line.team_id or self._teams.find(name)[1] or name

    @property
    def total(self) -> Decimal:
        return sum((line.total for line in self.visible.values()), from_cents(0, self.currency))

    @property
    def only_team(self) -> str:
        """Returns a team's name if the viewer sees that team's lines and no others, and else nothing."""
        teams = {self.team_of(line): line.keys.get("team", UNALLOCATED) for line in self.visible.values()}
        if self.viewer.sees_everything or len(teams) != 1 or UNALLOCATED in teams.values():
            return ""
        return teams.popitem()[1]

    @property
    def estimated(self) -> bool:
        return any(concern["kind"] == "estimates" for concern in self.statement.acknowledged)

    @property
    def closed_by(self) -> str | None:
        return self.statement.closed_by if self.viewer.sees_everything else None

    @property
    def terms(self) -> Terms | None:
        """Returns the terms only to a viewer who sees everything, since they name every tenant."""
        return msgspec.convert(self.statement.terms, Terms) if self.viewer.sees_everything else None

    @property
    def acknowledged(self) -> list[Concern]:
        concerns = msgspec.convert(self.statement.acknowledged, list[Concern])
        return [each for each in concerns if self.viewer.sees_everything or each.kind == "estimates"]

    @property
    def coverage(self) -> list[Coverage]:
        billed = {line.cluster_id for line in self.visible.values()}
        shown = []
        for pk, coverage in msgspec.convert(
            self.statement.coverage, dict[int, Coverage], str_keys=True
        ).items():
            if self.viewer.sees_cluster(pk):
                shown.append(coverage)
            elif pk in billed:
                outages = tuple(msgspec.structs.replace(each, cause="") for each in coverage.outages)
                shown.append(msgspec.structs.replace(coverage, outages=outages))
        return sorted(shown, key=lambda each: each.cluster)

    def lines(
        self, group_by: tuple[str, ...] = LINE_KEYS, where: Where | None = None, *, detail: bool = False
    ) -> Iterator[Line]:
        asked = {*group_by, *(where or {})}
        if unknown := sorted(asked - set(DETAIL_KEYS)):
            raise CostQueryError(f"A statement is not kept by {unknown[0]!r}. Use {', '.join(DETAIL_KEYS)}.")
        if asked <= set(LINE_KEYS):
            return regrouped((line for _, line in self.frozen(where or {})), group_by, detail=detail)
        return regrouped(self.pods(where), group_by, detail=detail)

    def pods(self, where: Where | None = None) -> Iterator[Line]:
        """Streams the per-pod lines. A line without pod detail is yielded as it is."""
        where = where or {}
        pod_where = {key: where[key] for key in where if key not in LINE_KEYS}
        for stored, line in self.frozen(where):
            has_detail = False
            for block in unpacked(stored.blocks.all()):
                has_detail = True
                yield from (pod for pod in _decode_pods(block) if _matches(pod, pod_where))
            if not has_detail and _matches(line, pod_where):
                yield line

    def days(self, where: Where) -> Iterator[tuple[Line, date, dict[str, Decimal]]]:
        """Yields each line's costs on each day. `where` may use only `LINE_KEYS`."""
        for stored, line in self.frozen(where):
            for day, costs in stored.days.items():
                yield line, date.fromisoformat(day), {name: Decimal(cost) for name, cost in costs.items()}

    def frozen(self, where: Where) -> Iterator[tuple[StatementLine, Line]]:
        """Yields the stored lines that the `LINE_KEYS` of `where` select, in order."""
        for numbers in batches(self.narrowed(self.filter_for(where)).visible, 200):
            for stored in self.statement.lines.filter(number__in=numbers):
                yield stored, msgspec.convert(stored.line, Line)

    def _shows(self, line: LineSummary) -> bool:
        viewer = self.viewer
        if not line.namespace:
            return viewer.sees_cluster(line.cluster_id)
        is_theirs = viewer.team_ids and self.team_of(line) in viewer.team_ids
        reach = viewer.grants + (viewer.team_limits if is_theirs else ())
        return any(grant.covers(line.cluster_id, line.namespace) for grant in reach)

    def _team_named(self, name: str) -> int | str:
        """Finds a team by the name that it was billed under, or else by the name that it has now."""
        billed = (self.team_of(line) for line in self.visible.values() if line.keys.get("team") == name)
        return next(billed, None) or self._teams.find(name)[1] or name

    @cached_property
    def _teams(self) -> TeamDirectory:
        return team_directory()


@lru_cache(maxsize=4)
def _summaries(statement_id: str, closed_at: datetime) -> tuple[LineSummary, ...]:
    """A statement never changes, and each chargeback page compares with one. A fleet's has many lines."""
    rows = StatementLine.objects.filter(statement=statement_id).values_list(
        "number",
        "cluster_id",
        "team_id",
        "namespace",
        "total",
        KT("line__group"),
        "line__keys",
        KT("line__costs__adjustment"),
    )
    return tuple(map(LineSummary._make, rows))


def _matches(line: Line, where: Where) -> bool:
    return all(line.keys.get(key) == value for key, value in where.items())
