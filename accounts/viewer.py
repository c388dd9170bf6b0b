"""Who is making a request, as plain values that `capacity.reporting.scope` resolves against clusters."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Grant:
    """One namespace, or all of them, in one cluster or in all."""

    cluster_id: int | None = None
    namespace: str | None = None

    def covers(self, cluster_id: int, namespace: str) -> bool:
        return self.cluster_id in (None, cluster_id) and self.namespace in (None, namespace)

    def overlap(self, other: "Grant") -> "Grant | None":
        """Returns what both grants allow, or None if they do not overlap."""
        clusters = {self.cluster_id, other.cluster_id} - {None}
        namespaces = {self.namespace, other.namespace} - {None}
        if len(clusters) > 1 or len(namespaces) > 1:
            return None
        return Grant(next(iter(clusters), None), next(iter(namespaces), None))


EVERYTHING = (Grant(),)


@dataclass(frozen=True)
class Viewer:
    """A user or token, who sees the union of its grants and its teams' namespaces, and nothing else."""

    name: str
    role: str  # a value of `TokenRole`; empty for a visitor who has not signed in
    grants: tuple[Grant, ...] = ()
    team_ids: tuple[int, ...] = ()
    # Of what its teams own, the viewer sees only this part: a token can be narrower than its owner.
    team_limits: tuple[Grant, ...] = EVERYTHING
    # Set for an agent or a collector alone, which may send data about this cluster and read nothing.
    agent_cluster_id: int | None = None

    @property
    def sees_everything(self) -> bool:
        return Grant() in self.grants

    @property
    def can_read(self) -> bool:
        return self.role in ("admin", "finance", "auditor", "viewer")

    @property
    def is_finance(self) -> bool:
        """Returns whether it may change billing. That concerns every tenant, so a scoped token may not."""
        return self.role in ("admin", "finance") and self.sees_everything

    @property
    def is_admin(self) -> bool:
        return self.role == "admin" and self.sees_everything

    @property
    def is_auditor(self) -> bool:
        return self.role == "auditor"

    @property
    def can_audit(self) -> bool:
        """Returns whether it may read all that an administrator may, such as users and the audit log."""
        return self.role in ("admin", "auditor") and self.sees_everything

    def sees_cluster(self, cluster_id: int) -> bool:
        """Returns whether it sees all of a cluster, and so its nodes' tenants and its idle cost too."""
        return self.sees_everything or Grant(cluster_id) in self.grants

    def narrowed(self, limits: tuple[Grant, ...]) -> "Viewer":
        return replace(
            self, grants=_overlaps(self.grants, limits), team_limits=_overlaps(self.team_limits, limits)
        )


def _overlaps(left: tuple[Grant, ...], right: tuple[Grant, ...]) -> tuple[Grant, ...]:
    return tuple(dict.fromkeys(both for one in left for other in right if (both := one.overlap(other))))


ANONYMOUS = Viewer(name="anonymous", role="")

# Whoever runs `ullage` on the server can read the database anyway.
OPERATOR = Viewer(name="command line", role="admin", grants=EVERYTHING)
