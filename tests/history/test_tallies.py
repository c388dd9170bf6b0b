import random

import pytest

from tests.support.objects import container, node, pod, record, rows, stamp

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("seed", range(3))
def test_sums_follow_churn_and_the_past_stays_as_it_was_shown(seed):
    rng = random.Random(seed)
    pods, shown = {}, {}
    for minute in range(10, 22):
        clock = f"10:{minute}"
        for name in rng.sample(sorted(pods), len(pods) // 4):
            del pods[name]
        for name in (f"p{rng.randrange(40)}" for _ in range(10)):
            phase, place = rng.choice(
                [("Running", "a"), ("Running", "b"), ("Pending", None), ("Failed", "a")]
            )
            pods[name] = (
                f"n{int(name[1:]) % 3}",
                rng.choice([100, 250, 1000]),
                place,
                phase,
                f"{name}-{minute}",
            )
        objects = [
            pod(
                name,
                ns,
                node=place,
                phase=phase,
                uid=uid,
                created="09:00",
                spec={"containers": [container(requests=f"{cpu}m")]},
            )
            for name, (ns, cpu, place, phase, uid) in pods.items()
        ]
        record(clock, node("a"), node("b"), *objects)

        live = [each for each in pods.values() if each[3] != "Failed"]
        shown[clock] = {report: rows(report) for report in ("namespaces", "nodes", "pods")}
        for report, column in (("namespaces", 0), ("nodes", 2)):
            for row in shown[clock][report]:
                sizes = [each[1] for each in live if each[column] == row["name"]]
                assert (row["pods"], row["requests"].get("cpu", 0)) == (len(sizes), sum(sizes) / 1000)
        assert sum(row["pods"] for row in shown[clock]["namespaces"]) == len(live)

    for clock, reports in shown.items():
        assert {report: rows(report, at=stamp(clock)) for report in reports} == reports
