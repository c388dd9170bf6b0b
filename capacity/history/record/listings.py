"""What a listing says about stored objects."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from capacity.accounting.snapshot import Gone, Item, Listing
from capacity.history.database import BATCH


def mentioned(listing: Listing) -> Iterator[tuple[Item, Gone | None]]:
    for gone in listing.gone:
        yield gone.item, gone
    for item in listing.items:
        yield item, None


def absent_ids(open_spans: QuerySet[Any], listing: Listing) -> list[int]:
    """The spans of objects that a complete list should have held, and did not."""
    if not listing.is_complete:
        return []
    present = {item.uid for item, _ in mentioned(listing)} | listing.unreadable
    covered = listing.namespaces
    if covered is not None and len(covered) < BATCH:
        open_spans = open_spans.filter(namespace__in=[*covered, ""])
    return [
        key
        for key, uid, namespace in open_spans.values_list("id", "uid", "namespace").iterator(BATCH)
        if uid not in present and (covered is None or not namespace or namespace in covered)
    ]
