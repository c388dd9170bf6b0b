"""Leaves out of a snapshot the objects that the server already has.

A replay also holds objects whose change Ullage does not store, such as a node's heartbeat, and a list holds
every object. So the sender keeps a digest of each object as it was last sent.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from capacity.accounting.dra_objects import RESOURCE_CLAIM
from capacity.accounting.pods import Pod
from capacity.accounting.snapshot import POD, Item, Listing, Snapshot
from capacity.accounting.workload_names import INTERMEDIATE_KINDS
from capacity.push.message import encode_item

Digests = Mapping[str, Mapping[str, bytes]]  # by kind and UID
Scopes = dict[str, frozenset[str] | None]  # by kind, the namespaces of the last complete listing


@dataclass
class Changes:
    listings: list[Listing] = field(default_factory=list)
    vanished: dict[str, set[str]] = field(default_factory=dict)  # see `Message.vanished`
    digests: dict[str, dict[str, bytes | None]] = field(
        default_factory=lambda: defaultdict(dict)
    )  # None: gone
    scopes: Scopes = field(default_factory=dict)


def changes_in(snapshot: Snapshot, sent: Digests, scopes: Scopes, server_release: str) -> Changes:
    changes = Changes(scopes=dict(scopes))
    # What the server stores for an object also depends on these, so with either it needs the object again.
    context = f"{snapshot.version} {server_release}".encode()

    def digest_of(item: Item) -> bytes:
        text = context + encode_item(item)
        if isinstance(item, Pod) and item.owner and item.owner.kind in INTERMEDIATE_KINDS:
            # Its workload is its owner's owner. While that is not known here, the pod is always sent.
            kind, uid = item.owner.kind, item.owner.uid
            text += changes.digests.get(kind, {}).get(uid, sent.get(kind, {}).get(uid)) or b"%d" % snapshot.at
        return hashlib.blake2b(text, digest_size=12).digest()

    for listing in sorted(snapshot.listings, key=lambda each: each.kind == POD):
        kind, known = listing.kind, sent.get(listing.kind, {})
        found = {item.uid: digest_of(item) for item in listing.items}
        changed = {uid: digest for uid, digest in found.items() if known.get(uid) != digest}
        deleted = {gone.item.uid for gone in listing.gone}
        absent = known.keys() - found.keys() - deleted - listing.unreadable if listing.is_complete else set()
        unread = dict.fromkeys(listing.unreadable - known.keys(), b"")
        changes.digests[kind] = {**unread, **changed, **dict.fromkeys(deleted | absent)}
        # The server may hold objects that were never sent, until a whole list of these namespaces ends them.
        is_new_scope = listing.is_complete and (kind not in scopes or scopes[kind] != listing.namespaces)
        if listing.is_complete:
            changes.scopes[kind] = listing.namespaces
        # The server also changes stored ResourceClaims by itself, when their pods end.
        if not is_new_scope and kind != RESOURCE_CLAIM:
            listing = replace(listing, items=[item for item in listing.items if item.uid in changed])
            if listing.is_complete:
                changes.vanished[kind] = absent
        changes.listings.append(listing)
    return changes
