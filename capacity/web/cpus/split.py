"""Exclusive against shared CPU, over time."""

from collections.abc import Callable

from capacity.accounting.resources import CPU, from_milli
from capacity.accounting.tally import Tally
from capacity.history.read import ClusterView
from capacity.web.charts import Chart, Series

DAYS = 30

_PARTS: tuple[tuple[str, str, Callable[[Tally], int]], ...] = (
    ("Exclusive", "purple", lambda tally: 1000 * (tally.exclusive_cpus - tally.inferred_cpus)),
    ("Exclusive, inferred", "pink", lambda tally: 1000 * tally.inferred_cpus),
    ("Held by init", "orange", lambda tally: 1000 * tally.init_held_cpus),
    ("Shared", "blue", lambda tally: tally.shared_cpu),
)


def split_chart(view: ClusterView) -> Chart | None:
    """The sum of what the view shows. None until there are two instants to draw between."""
    since = view.at - DAYS * 86400
    trends = [
        dict(view.trend(name, since)) for name in ([""] if view.namespaces is None else view.namespaces)
    ]
    instants = sorted({view.at}.union(*trends))
    if len(instants) < 2:
        return None
    latest, points = [Tally() for _ in trends], []
    for instant in instants:
        latest = [trend.get(instant, last) for trend, last in zip(trends, latest, strict=True)]
        points.append(latest)
    series = [
        Series(name, [from_milli(sum(map(part, tallies))) for tallies in points], "area", colour)
        for name, colour, part in _PARTS
    ]
    shown = [each for each in series if any(each.values)] or series[-1:]
    return Chart("Requested CPU, exclusive and shared", instants, shown, CPU, stacked=True, stepped=True)
