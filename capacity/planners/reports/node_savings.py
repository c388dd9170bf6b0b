"""What the Savings page shows of a cluster's node plans: at today's requests, and at the recommended ones."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from capacity.accounting.objects import Node
from capacity.accounting.serverless import is_serverless
from capacity.billing.chargeback.monthly import MonthlyCost, MonthlyPrices
from capacity.history.errors import OutOfHistory
from capacity.history.read import ClusterView
from capacity.inventory.time_series import DAY
from capacity.planners.options import parse_planner_options
from capacity.planners.reports.nodes import nodes_plan
from capacity.planning.consolidation.plan import NodesPlan
from capacity.savings.answers.answer import Answer

_COMPARED_DAYS = 30


class EarlierNodes(Struct):
    at: int
    nodes: int
    cost: Decimal | None
    cost_now: Decimal | None


class NodeSavings(Struct):
    today: NodesPlan
    advised: NodesPlan
    earlier: EarlierNodes | None


def node_savings_answer(given: Mapping[str, str]) -> Answer[NodeSavings]:
    """`given` holds the planner's options as typed. Only plans with the Savings page's own are stored."""
    options = parse_planner_options("nodes", given)

    def savings_in(view: ClusterView, prices: MonthlyPrices) -> NodeSavings:
        today, advised = (
            _sums(nodes_plan(view, each)) for each in (options, options | {"recommended": True})
        )
        return NodeSavings(today, advised, _earlier(view))

    is_usual = given.keys() <= {"cluster", "at", "setting"}
    return Answer(f"node-savings-{options['setting']}", NodeSavings, savings_in, is_stored=is_usual)


def _sums(plan: NodesPlan) -> NodesPlan:
    """Leaves out what grows with the nodes and pods."""
    pools = [replace(pool, nodes=[]) for pool in plan.pools]
    return replace(plan, remove=[], moves=[], blockers=[], pools=pools)


def _earlier(view: ClusterView) -> EarlierNodes | None:
    """Compares the nodes with those of a month ago, which shows whether removing some has paid."""
    with suppress(OutOfHistory):
        then = ClusterView(view.cluster, view.at - _COMPARED_DAYS * DAY)
        (count, cost), (_, cost_now) = _nodes_and_cost(then), _nodes_and_cost(view)
        return EarlierNodes(then.at, count, cost, cost_now) if count else None
    return None


def _nodes_and_cost(view: ClusterView) -> tuple[int, Decimal | None]:
    prices = MonthlyPrices(view)
    costs = [prices.of_node(node) for node in view.objects("Node", Node) if not is_serverless(node)]
    return len(costs), MonthlyCost.total(costs).amount if costs else None
