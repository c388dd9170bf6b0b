"""Completes a pushed snapshot with the stored state of what its sender left out."""

from typing import cast

from msgspec.structs import replace

from capacity.accounting.objects import Namespace
from capacity.accounting.snapshot import POD, Item, Listing, Notice
from capacity.history import stored
from capacity.history.models import Cluster, ObjectSpan, PodSpan
from capacity.kube.decode.annotations import listed_keys
from capacity.push.message import Message


def keep_what_was_left_out(cluster: Cluster, message: Message) -> None:
    unread = set(listed_keys()) - set(message.annotation_keys)
    for listing in message.snapshot.listings:
        if listing.kind in message.vanished:
            _keep_unchanged(cluster, listing, message.vanished[listing.kind])
        if listing.kind == "Namespace" and unread:
            _keep_annotations(cluster, listing, unread)
            text = (
                f"The sender did not read the namespace annotations {', '.join(sorted(unread))}, so they "
                "keep their last stored values, and a new namespace has none."
            )
            message.snapshot.notices.append(Notice(text))


def _keep_unchanged(cluster: Cluster, listing: Listing, vanished: set[str]) -> None:
    """Has the stored objects that a complete listing left out keep their state, as unreadable ones do."""
    spans = PodSpan.objects.all() if listing.kind == POD else ObjectSpan.objects.filter(kind=listing.kind)
    uids = spans.filter(cluster=cluster).current().values_list("uid", flat=True)
    listing.unreadable |= set(uids.iterator()) - vanished


def _keep_annotations(cluster: Cluster, listing: Listing, keys: set[str]) -> None:
    """A sender that starts while the server is away cannot know which annotations name the owners."""
    spans = ObjectSpan.objects.filter(cluster=cluster, kind="Namespace").current()
    known = dict(spans.values_list("uid", "data")) if listing.items or listing.gone else {}

    def completed(item: Item) -> Item:
        if not (isinstance(item, Namespace) and item.uid in known):
            return item
        before = cast(Namespace, stored.decode_object("Namespace", known[item.uid])).listed_annotations
        kept = {key: value for key, value in before.items() if key in keys}
        return replace(item, listed_annotations=item.listed_annotations | kept)

    listing.items = list(map(completed, listing.items))
    listing.gone = [replace(gone, item=completed(gone.item)) for gone in listing.gone]
