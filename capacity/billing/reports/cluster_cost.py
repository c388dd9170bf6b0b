"""What a cluster costs a month as it stands, which one snapshot is enough to tell."""

from collections import Counter

from capacity.accounting.objects import Claim, Node
from capacity.accounting.serverless import is_serverless
from capacity.billing.chargeback.monthly import MonthlyCost, MonthlyPrices
from capacity.history.read import ClusterView
from capacity.history.rollup.cluster_timeline import claim_size, has_volume


def prices_nodes(view: ClusterView) -> bool:
    """Returns whether the view's cost is that of whole nodes, and not only of what its pods request."""
    return view.namespaces is None and view.object_spans("Node").exists()


def cluster_cost(view: ClusterView, prices: MonthlyPrices | None = None) -> MonthlyCost:
    """Prices the nodes, idle or not, and the volumes. A tenant's view, or one without nodes, prices pods."""
    prices, pods, costs = prices or MonthlyPrices(view), view.pod_spans(), []
    if prices_nodes(view):
        nodes = view.objects("Node", Node)
        serverless = {node.name for node in nodes if is_serverless(node)}
        costs = [prices.of_node(node) for node in nodes if node.name not in serverless]
        pods = pods.filter(node__in=serverless)
    costs += map(prices.of_pods, prices.groups(pods, []).values())
    sizes: Counter[str] = Counter()
    for claim in view.objects("PersistentVolumeClaim", Claim):
        if has_volume(claim):
            sizes[claim.storage_class] += claim_size(claim)
    return MonthlyCost.total([*costs, prices.of_claims(sizes)])
