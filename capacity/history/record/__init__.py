"""The one path that writes history."""

from capacity.history.record.snapshot import Recorded, record_snapshot

__all__ = ["Recorded", "record_snapshot"]
