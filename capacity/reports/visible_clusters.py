"""The clusters whose names a viewer may learn."""

from accounts.viewer import Viewer
from capacity.history.models import Cluster


def cluster_names(viewer: Viewer) -> dict[int, str]:
    granted = {
        grant.cluster_id for grant in (*viewer.grants, *(viewer.team_limits if viewer.team_ids else ()))
    }
    found = Cluster.objects.all() if None in granted else Cluster.objects.filter(pk__in=granted)
    return dict(found.values_list("id", "name"))
