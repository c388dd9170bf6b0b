"""Works out what a user or a token may do now. Nothing is cached, so every change applies at once."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from django.conf import settings

from accounts.models import GroupMapping, Role, TeamGrant, Token, User
from accounts.models.credentials import SENDING_ROLES
from accounts.viewer import EVERYTHING, Grant, Viewer


def roles_within(role: str) -> list[str]:
    """Returns the roles that may do nothing that `role` may not. Finance cannot read what an auditor can."""
    return Role.values if role == Role.ADMIN else list(dict.fromkeys([Role.VIEWER.value, role]))


def _shared_role(one: str, other: str) -> str:
    return max(set(roles_within(one)) & set(roles_within(other)), key=Role.values.index)


def viewer_of_user(user: User) -> Viewer:
    """Builds a viewer from the user's own role and teams, and what their groups add."""
    if set(user.oidc_groups) & set(settings.ULLAGE_OIDC_ADMIN_GROUPS):
        return Viewer(user.username, Role.ADMIN.value, EVERYTHING)
    mappings = list(GroupMapping.objects.filter(group__in=user.oidc_groups))
    role = str(max([user.role, *(mapping.role for mapping in mappings)], key=Role.values.index))
    if role != Role.VIEWER or user.all_namespaces or any(mapping.all_namespaces for mapping in mappings):
        return Viewer(user.username, role, EVERYTHING)
    mapped = GroupMapping.teams.through.objects.filter(groupmapping__in=mappings)
    teams = {*user.teams.values_list("id", flat=True), *mapped.values_list("team_id", flat=True)}
    return _team_member(user.username, role, teams)


def is_admitted(user: User, viewer: Viewer) -> bool:
    """Returns whether a user may sign in. A single sign-on user needs a grant or a team as well."""
    return not user.uses_single_sign_on or bool(viewer.grants or viewer.team_ids)


def viewer_of_token(token: Token) -> Viewer:
    name = f"token {token}"
    if token.role in SENDING_ROLES:
        return Viewer(name, str(token.role), agent_cluster_id=token.cluster_id)
    if token.owner:
        owner = viewer_of_user(token.owner)
        viewer = replace(owner, name=f"{owner.name}, {name}", role=_shared_role(owner.role, token.role))
    elif token.team_id:
        viewer = _team_member(name, token.role, [token.team_id])
    else:
        viewer = Viewer(name, str(token.role), EVERYTHING)
    return viewer.narrowed(_grants((token.cluster_id, each) for each in token.namespaces or [""]))


def _team_member(name: str, role: str, team_ids: Collection[int]) -> Viewer:
    granted = TeamGrant.objects.filter(team_id__in=team_ids).values_list("cluster_id", "namespace")
    return Viewer(name, str(role), _grants(granted), tuple(sorted(team_ids)))


def _grants(pairs: Iterable[tuple[int | None, str]]) -> tuple[Grant, ...]:
    return tuple(dict.fromkeys(Grant(cluster_id, namespace or None) for cluster_id, namespace in pairs))
