"""Values that a planner's form can offer, within the viewer's scope."""

from capacity.accounting.objects import RuntimeClass
from capacity.history.read import ClusterView
from capacity.reports.plans.setting import namespace_names
from capacity.reports.plans.targets import instance_type_of, nodes_in_scope

MOST = 500


def suggestions_for(planner: str, view: ClusterView) -> dict[str, list[str]]:
    if planner != "sizes":
        return {"namespace": namespace_names(view)[:MOST]}
    nodes = nodes_in_scope(view)
    return {
        "node": [node.name for node in nodes[:MOST]],
        "instance_type": sorted(set(filter(None, map(instance_type_of, nodes)))),
        "runtime_class": [each.name for each in view.objects("RuntimeClass", RuntimeClass)],
    }
