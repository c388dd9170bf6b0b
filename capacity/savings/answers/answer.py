"""What a stored answer is, and how one is worked out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from capacity.billing.chargeback.monthly import MonthlyPrices
from capacity.history.read import ClusterView
from capacity.pricing.terms import Terms
from capacity.savings.answers.keys import scope_of
from capacity.savings.models import StoredAnswer

T = TypeVar("T")

# A cluster with more pods is large. Its answers take too long to work out after every snapshot.
LARGE_PODS = 5000
LARGE_INTERVAL = 600  # seconds between the snapshots whose answers a large cluster stores


@dataclass(frozen=True)
class Answer(Generic[T]):
    """`compute` may depend only on the view, its viewer's scope, and what `keys.keys_of` covers."""

    name: str
    type: type[T]
    compute: Callable[[ClusterView, MonthlyPrices], T]
    is_stored: bool = True  # false for an unusual form of a question

    def work_out(self, view: ClusterView, terms: Terms) -> T:
        view = view if view.is_empty else view.alone()  # or it would read every cluster's objects too
        prices = MonthlyPrices(view)
        prices.terms = terms
        return self.compute(view, prices)

    def to_store(self, value: T, view: ClusterView, key: str) -> StoredAnswer:
        return StoredAnswer(
            cluster_id=view.cluster.pk,
            name=self.name,
            scope=scope_of(view),
            key=key,
            at=view.at,
            is_large=view.namespaces is None and view.tally().pods > LARGE_PODS,
            data=msgspec.json.encode(value).decode(),
        )
