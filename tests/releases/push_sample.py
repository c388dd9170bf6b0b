"""Makes a sample of what `ullage push` sends and keeps: `python -m tests.releases.push_sample NUMBER`.

It is the recorded scenario in February 2026, as four messages in a queue. The first lists everything, with a
node report and a use sample. The second replays the deletion of a 1-core pod after a week. The third is a
list on the 15th from which a 0.6-core pod has vanished, and the fourth replays nothing on the 1st of March.
"""

import gzip
import sys
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from capacity.accounting.snapshot import DeletedObject, Listing, Snapshot
from capacity.kube.files import read_dump
from capacity.kube.metrics import Measured, PodUse
from capacity.push.changes import changes_in
from capacity.push.disk_queue import DiskQueue, Position
from capacity.push.message import Message, dump_message
from tests.releases.sample import OBJECTS, RELEASES


def _second(day):
    return int(datetime.fromisoformat(f"2026-{day}T00:00Z").timestamp())


def snapshots():
    dump = read_dump([str(OBJECTS), str(RELEASES / "1/node-report.json")], complete=True, at=0).snapshot
    yield replace(dump, at=_second("02-01"), mode="list")
    [pods] = (listing for listing in dump.listings if listing.kind == "Pod")
    by_name = {pod.name: pod for pod in pods.items}

    def replay(day, *gone):
        listing = Listing(kind="Pod", gone=list(gone), is_complete=False)
        return Snapshot(
            at=_second(day), listings=[listing], mode="replay", coverage="replayed", version=dump.version
        )

    yield replay("02-14", DeletedObject(by_name.pop("burstable-integer"), _second("02-08")))
    del by_name["sidecar-then-init"]
    yield Snapshot(
        at=_second("02-15"), listings=[replace(pods, items=[*by_name.values()])], version=dump.version
    )
    yield replay("03-01")


def make(folder, path):
    use = Measured({("shop", "burstable-integer"): PodUse({"m": 250_000_000}, {"m": 2**20 * 1000}, None)})
    with closing(DiskQueue(path, max_bytes=10**6)) as queue:
        for number, snapshot in enumerate(snapshots(), 1):
            last = queue.state.position
            changes = changes_in(snapshot, queue.digests, last.scopes, "")
            message = Message(
                snapshot=replace(snapshot, listings=changes.listings),
                follows=last.message_id,
                vanished=changes.vanished,
                use=use if number == 1 else None,
            )
            (folder / f"{number}.jsonl.gz").write_bytes(body := dump_message(message))
            position = Position(message_id=message.id, at=snapshot.at, scopes=changes.scopes)
            queue.append(body, follows=message.follows, changes=changes, position=position)
    (folder / "queue.sqlite3.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    (target := RELEASES / f"push-{sys.argv[1]}").mkdir()  # a released sample is never replaced
    with tempfile.TemporaryDirectory() as scratch:
        make(target, Path(scratch) / "queue")
