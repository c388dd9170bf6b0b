import pytest

from capacity.accounting.cpu_findings import cpu_findings
from capacity.accounting.exclusive import Pinning
from capacity.accounting.pods import Container, Shape
from tests.accounting.test_pinning import BIG_INIT, PINNED, POD_LEVEL, container

FRACTIONAL = Shape((container("main", 1500),))
ONE = {"main": (1,)}


@pytest.mark.parametrize(
    ("shape", "pinning", "policy", "want", "says"),
    [
        (FRACTIONAL, None, "static", ("fractional", "main", 1500), "to 1 or 2"),
        (
            Shape((Container("wait", "init"), container("main", 2000))), None, "",
            ("burstable", "wait", 2000), "init container wait has no CPU limit and has no memory limit",
        ),
        (
            Shape((container("main", 2000), container("log", 100, limit=200))), None, "static",
            ("burstable", "log", 2000), "container log requests less CPU than its limit",
        ),
        (POD_LEVEL.shape, None, "static", ("pod-level", "", 2000), "spec.resources"),
        (BIG_INIT.shape, Pinning(ONE, (), (2, 3), 2), "static", ("init-held", "setup", 2000), "keeps 2 CPUs"),
        (BIG_INIT.shape, Pinning(ONE, (), None, 3), "static", ("init-held", "setup", 3000), "up to 3 CPUs"),
        (BIG_INIT.shape, None, "", ("init-held", "setup", 3000), "up to 3 CPUs"),
        (PINNED.shape, Pinning(), "none", ("not-pinned", "main", 2000), "cpuManagerPolicy: static"),
        (PINNED.shape, Pinning(), "static", ("not-pinned", "main", 2000), "Recreate the pod"),
    ],
)  # fmt: skip
def test_each_finding_names_its_container_and_fix(shape, pinning, policy, want, says):
    (finding,) = cpu_findings(shape, pinning, policy)
    assert finding[:3] == want
    assert says in finding.message + finding.fix


@pytest.mark.parametrize(
    ("shape", "pinning", "policy"),
    [
        pytest.param(PINNED.shape, Pinning({"main": (1, 2)}), "static", id="pinned"),
        pytest.param(PINNED.shape, None, "", id="eligible-and-unanswered"),
        pytest.param(Shape((container("main", 1000), container("b", 200))), Pinning(ONE), "", id="helper"),
        pytest.param(Shape((container("main", 1000, limit=2000),)), None, "static", id="meant-to-burst"),
        pytest.param(FRACTIONAL, None, "none", id="rounding-would-not-help"),
        pytest.param(
            Shape((container("setup", 1000, "init"), container("main", 1000))), Pinning(ONE), "static",
            id="init-cpus-were-reused",
        ),
    ],
)  # fmt: skip
def test_nothing_to_fix(shape, pinning, policy):
    assert cpu_findings(shape, pinning, policy) == []
