"""Every quota's `used`, from the real command, against the real quota controller's."""

import csv
import json
import random
from collections import defaultdict
from decimal import Decimal

import pytest
from kubernetes.utils import parse_quantity

from tests.lab import generated
from tests.support.processes import wait_for

QUOTAS = "/api/v1/resourcequotas"


def seeds(*more):
    return [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in more)]


def controllers_answer(lab):
    """Has the controller count every quota afresh, since it does not follow each change to a pod."""
    for quota in lab.get(QUOTAS)["items"]:
        metadata = quota["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/resourcequotas/{metadata['name']}"
        lab.patch(path, {"spec": {"hard": dict.fromkeys(quota["spec"]["hard"], "2P")}})

    def counted():
        quotas = lab.get(QUOTAS)["items"]
        return all(quota["status"].get("hard") == quota["spec"]["hard"] for quota in quotas) and quotas

    return {
        (quota["metadata"]["namespace"], quota["metadata"]["name"], key): parse_quantity(amount)
        for quota in wait_for(counted, "the quota controller")
        for key, amount in quota["status"]["used"].items()
    }


def our_answer(installation, lab):
    installation.run("snapshot", "--cluster", "lab", "--kubeconfig", lab.kubeconfig)
    rows = json.loads(installation.run("report", "quotas", "--format", "json").stdout, parse_float=Decimal)
    return {(row["namespace"], row["quota"], row["resource"]): row["used"] for row in rows}


def listed_behind_each_key(installation):
    """Adds up the pods and claims that the CSV names, leaving out any row for usage that is not listed."""
    sums = defaultdict(Decimal)
    for row in csv.DictReader(
        installation.run("report", "quota-usage", "--format", "csv").stdout.splitlines()
    ):
        if row["kind"] in ("Pod", "PersistentVolumeClaim"):
            sums[row["namespace"], row["quota"], row["resource"]] += Decimal(row["charged"])
    return sums


@pytest.mark.long
@pytest.mark.parametrize("seed", seeds(2, 3, 4))
def test_used_equals_the_controllers_for_many_pods_and_for_generated_scopes(installation, make_lab, seed):
    lab = make_lab()
    lab.populate(1500, seed)
    generated.create_classes(lab)
    rng = random.Random(seed)
    for _ in range(4 if seed == 1 else 16):
        generated.fill_namespace(lab, rng)
    want = controllers_answer(lab)
    assert (
        sum(amount for (_, quota, key), amount in want.items() if (quota, key) == ("all", "count/pods"))
        == 1500
    )
    assert len({amount for (_, quota, _), amount in want.items() if quota != "all"}) > 40
    assert our_answer(installation, lab) == want
    assert listed_behind_each_key(installation) == {key: amount for key, amount in want.items() if amount}
