"""Which refusals cost the queue. The server is a stand-in, as the real one cannot give each on demand."""

from contextlib import closing, suppress

import pytest

from capacity.agent.client import NotDelivered, Rejected
from capacity.push.changes import Changes
from capacity.push.delivery import Delivery
from capacity.push.disk_queue import DiskQueue, Position
from capacity.push.server import Settings


class Refusing:
    def __init__(self, error, clock_offset):
        self.error, self.clock_offset, self.reported = error, clock_offset, []

    def settings(self):
        return Settings(version=1)

    def send(self, body, waited):
        raise self.error

    def report_failure(self, *, follows, failures, error):
        self.reported.append(error)


@pytest.mark.parametrize(
    ("error", "clock_offset", "left"),
    [
        pytest.param(NotDelivered("No."), 0, [2, 2, 2], id="away"),
        pytest.param(Rejected("No.", []), 0, [2, 2, 2], id="host-not-allowed"),
        pytest.param(Rejected("No.", ["version"]), 0, [2, 2, 2], id="server-rolled-back"),
        pytest.param(Rejected("No.", ["clock"]), -7200, [2, 2, 2], id="server-clock-behind"),
        pytest.param(Rejected("No.", ["clock"]), 0, [0, 0, 0], id="api-server-clock-ahead"),
        pytest.param(Rejected("No.", ["body"]), 0, [2, 2, 0], id="damaged"),
        pytest.param(Rejected("No.", ["follows"]), 0, [0, 0, 0], id="history-restored"),
        pytest.param(Rejected("No.", ["snapshot"]), 0, [0, 0, 0], id="another-cluster"),
    ],
)
def test_the_queue_is_discarded_only_when_waiting_cannot_help(error, clock_offset, left, tmp_path):
    with closing(DiskQueue(tmp_path / "queue", max_bytes=1000)) as queue:
        for follows, name in (("", "a"), ("a", "b")):
            queue.append(b"x", follows=follows, changes=Changes(), position=Position(message_id=name))
        delivery, lengths = Delivery(queue, server := Refusing(error, clock_offset)), []
        for _ in left:
            with suppress(NotDelivered):
                delivery.send_queued()
            lengths.append(len(queue))
        assert lengths == left
        assert queue.state.position.message_id == ("b" if left[-1] else "")
        assert server.reported == ([] if left[-1] else ["No. Queued snapshots that were discarded: 2."])
