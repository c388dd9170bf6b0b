"""Reads the answers of all clusters together, and works out those that are missing or outdated."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Generic, NamedTuple

import msgspec
from django.db import transaction

from capacity.billing.terms import load_terms
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.history.times import to_datetime
from capacity.reporting.core import Query, Result
from capacity.reporting.formatting import length, moment
from capacity.reporting.instant import is_overdue, is_stale
from capacity.reporting.scope import reach_of
from capacity.savings.answers.answer import LARGE_INTERVAL, Answer, T
from capacity.savings.answers.keys import keys_of, scope_of
from capacity.savings.answers.write import store_unless_busy
from capacity.savings.models import StoredAnswer

# It is more than the interval, so that a page does not work out what the collector is about to store.
_LONGEST_LAG = LARGE_INTERVAL + 300


class Answered(NamedTuple, Generic[T]):
    view: ClusterView
    value: T
    at: int  # the snapshot that it is about

    @property
    def lags(self) -> bool:
        return self.at < self.view.at


class _Row(NamedTuple):
    cluster_id: int
    scope: str
    key: str
    at: int
    is_large: bool
    data: str


def read_answers(
    answer: Answer[T], views: Sequence[ClusterView], *, may_lag: bool = False
) -> list[Answered[T]]:
    """Returns each view's answer. Call it in a consistent read, after which it stores those it worked out.

    With `may_lag`, a large cluster's may be about an earlier snapshot, and the caller must then say so.
    """
    terms, decode = load_terms(), msgspec.json.Decoder(answer.type).decode
    scopes = {view: scope_of(view) for view in views if answer.is_stored and _is_usual(view)}
    keys = keys_of(list(scopes), terms)
    rows = StoredAnswer.objects.filter(
        cluster__in=[view.cluster.pk for view in scopes], name=answer.name, scope__in=set(scopes.values())
    )
    stored = {row[:2]: row for row in map(_Row._make, rows.values_list(*_Row._fields))}
    answers, fresh, outdated = [], [], []
    for view in views:
        row = stored.get((view.cluster.pk, scopes[view])) if view in scopes else None
        if row and row.key == keys[view] and (row.at == view.at or (may_lag and _stands_in(row, view))):
            answers.append(Answered(view, decode(row.data), row.at))
            continue
        answers.append(Answered(view, value := answer.work_out(view, terms), view.at))
        if view in scopes and view.is_current:
            fresh.append(answer.to_store(value, view, keys[view]))
            outdated.append(row and (row.key, row.at))
    if fresh:
        transaction.on_commit(partial(store_unless_busy, fresh, outdated))
    return answers


def answers_for(
    answer: Answer[T], views: Sequence[ClusterView], query: Query, *, may_lag: bool = True
) -> list[Answered[T]]:
    """Returns the answers to a report's query. Only one that asks for no particular time may lag."""
    if query["at"] is not None and not all(view.is_current for view in views):
        # Snoozes, for one, are today's in a stored answer, and those of the time in an answer about the past.
        answer = replace(answer, is_stored=False)
    return read_answers(answer, views, may_lag=may_lag and query["at"] is None and query.pins is None)


def lag_notices(noun: str, answers: Sequence[Answered[T]]) -> list[str]:
    return [
        f"The {noun} of {each.view.cluster.name} are from its snapshot of {moment(each.at)}. "
        f"Those of a large cluster may be up to {length(_LONGEST_LAG)} behind."
        for each in answers
        if each.lags
    ]


def dated_result(result: Result, answers: Sequence[Answered[T]]) -> Result:
    """Gives a result the times of its answers, so that its later pages are about the same snapshots."""
    lagging = [each for each in answers if each.lags]
    return replace(
        result,
        as_of=to_datetime(min(each.at for each in answers)) if lagging else result.as_of,
        stale=result.stale or any(is_overdue(each.view.at - each.at) for each in lagging),
        pins=result.pins | {each.view.cluster.pk: each.at for each in lagging},
    )


def _is_usual(view: ClusterView) -> bool:
    """Whether it shows all that its viewer may see, and that is something. Narrower questions have no end."""
    return reach_of(view) is view and not view.is_empty


def _stands_in(row: _Row, view: ClusterView) -> bool:
    """Only while snapshots keep coming. Otherwise nothing would bring the answer up to date."""
    is_followed = view.cluster.state == Cluster.State.ACTIVE and not is_stale(view.cluster)
    return row.is_large and is_followed and 0 < view.at - row.at < _LONGEST_LAG
