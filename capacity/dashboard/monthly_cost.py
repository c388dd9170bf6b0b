"""The overview's cost of a month, which is stored for each cluster."""

from typing import NamedTuple

from capacity.billing.chargeback.monthly import MonthlyCost, MonthlyPrices
from capacity.billing.reports.cluster_cost import cluster_cost, prices_nodes
from capacity.history.read import ClusterView
from capacity.savings.answers.answer import Answer


class ClusterCost(NamedTuple):
    cost: MonthlyCost
    is_of_nodes: bool


def _cost_of(view: ClusterView, prices: MonthlyPrices) -> ClusterCost:
    return ClusterCost(
        prices.of_nothing() if view.is_empty else cluster_cost(view, prices), prices_nodes(view)
    )


CLUSTER_COST = Answer("monthly-cost", ClusterCost, _cost_of)
