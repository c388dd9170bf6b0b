"""Who is asking, as plain values that `capacity.reports` resolves against stored clusters."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grant:
    """One namespace, or all of them, in one cluster or in all."""

    cluster_id: int | None = None
    namespace: str | None = None


@dataclass(frozen=True)
class Viewer:
    """Sees the union of its grants and of what its teams own. With neither, it sees nothing."""

    name: str
    role: str  # `admin`, `finance`, `viewer` or `agent`
    grants: tuple[Grant, ...] = ()
    team_ids: tuple[int, ...] = ()

    @property
    def sees_everything(self) -> bool:
        return Grant() in self.grants


# Whoever runs `ullage` on the server can read the database anyway.
OPERATOR = Viewer(name="command line", role="admin", grants=(Grant(),))
