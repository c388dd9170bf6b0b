"""The pooled-limit planner, and the namespaces that an operator has marked as pooled."""

from typing import NamedTuple

from django.utils import timezone

from capacity.accounting.objects import Node, Quota
from capacity.billing.models import PoolBudget
from capacity.billing.terms import pool_budgets
from capacity.history.read import ClusterView
from capacity.history.times import to_datetime
from capacity.planning.pool import PoolPlan, plan_pool
from capacity.planning.state import PlanError, State
from capacity.reports.plans.setting import Options, namespace_names, residents


class Pooled(NamedTuple):
    namespace: str
    millicores: int
    billed: bool


def pooled_namespaces(view: ClusterView) -> list[Pooled]:
    day = timezone.localdate(None if view.is_current else to_datetime(view.at))
    charged = (each.as_term() for each in PoolBudget.objects.filter(billed=True).select_related("cluster"))
    billed = {each.namespace for each in charged if each.applies(view.cluster.name, day)}
    budgets = sorted(pool_budgets(view.cluster, day).items())
    return [Pooled(name, millicores, name in billed) for name, millicores in budgets if view.shows(name)]


def pool_plan(view: ClusterView, options: Options) -> PoolPlan:
    name = options["namespace"]
    view = view.narrowed(name)
    if name not in namespace_names(view):
        raise PlanError(f"There is no namespace {name[:80]!r} in cluster {view.cluster.name}.", "namespace")
    state = State(
        pods=residents(view.pod_spans()),
        quotas=view.objects("ResourceQuota", Quota),
        nodes=view.objects("Node", Node),
    )
    pooled = next(iter(pooled_namespaces(view)), None)
    budget = pooled.millicores if pooled else None
    plan = plan_pool(
        state,
        name,
        limit=budget if options["limit"] is None else options["limit"],
        weight=options["weight"],
        drop_limits=options["drop_limits"],
        resting=options["resting"],
    )
    plan.budget, plan.budget_billed = budget, bool(pooled and pooled.billed)
    return plan
