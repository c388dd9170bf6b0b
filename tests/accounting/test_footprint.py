import pytest
from msgspec.structs import astuple

from capacity.accounting.exclusive import cpu_split, running_eligible_cpus
from capacity.accounting.footprint import footprint
from capacity.accounting.resources import MANAGEMENT_CPU, total
from tests.support.objects import GI, MI, container, decode, pod

KATA = {"cpu": "250m", "memory": "160Mi"}


def shape(apps, inits=(), status=None, **spec):
    return decode(pod(spec={"containers": apps, "initContainers": list(inits), **spec}, status=status)).shape


def app(requests=None, limits=None, name="main"):
    return container(name, requests, limits)


def sized(cpu, memory="1Gi"):
    return {"cpu": cpu, "memory": memory}


@pytest.mark.parametrize(
    ("built", "requests", "limits"),
    [
        pytest.param(
            shape([app("200m"), app("300m", name="b")], [container("i", "400m"), container("j", "700m")]),
            {"cpu": 700},
            {},
            id="largest-init-wins",
        ),
        pytest.param(
            shape([app("300m")], [container("s", "200m", sidecar=True), container("i", "1")]),
            {"cpu": 1200},
            {},
            id="sidecar-then-init",
        ),
        pytest.param(
            shape([app("300m")], [container("i", "1"), container("s", "200m", sidecar=True)]),
            {"cpu": 1000},
            {},
            id="init-then-sidecar",
        ),
        pytest.param(
            shape([app(sized("1", "64Mi"))], [container("i", sized("100m"))]),
            {"cpu": 1000, "memory": GI},
            {},
            id="each-resource-on-its-own",
        ),
        pytest.param(
            shape([app("100m", "500m")], overhead=KATA),
            {"cpu": 350, "memory": 160 * MI},
            {"cpu": 750},
            id="overhead-joins-only-limits-that-exist",
        ),
        pytest.param(
            shape([app(sized("2"))], overhead=KATA), {"cpu": 2250, "memory": 1184 * MI}, {}, id="overhead"
        ),
        pytest.param(
            shape(
                [app(sized("500m", "64Mi")), app(sized("500m", "64Mi"), name="b")],
                resources={"requests": {"cpu": "2"}},
                overhead={"cpu": "250m"},
            ),
            {"cpu": 2250, "memory": 128 * MI},
            {},
            id="pod-level-replaces-only-its-names",
        ),
        pytest.param(
            shape([app("500m"), app(name="b")], resources={"requests": {"cpu": "2"}}),
            {"cpu": 2000},
            {},
            id="pod-level-is-not-added",
        ),
        pytest.param(
            shape([app("300m")], resources={"limits": {"cpu": "2"}}),
            {"cpu": 300},
            {"cpu": 2000},
            id="pod-level-request-defaults-to-containers",
        ),
        pytest.param(
            shape([app()], resources={"limits": {"cpu": "2"}}),
            {"cpu": 2000},
            {"cpu": 2000},
            id="pod-level-request-defaults-to-limit",
        ),
        pytest.param(
            shape([app("200m", "500m")], [container("i", "100m", "3")]),
            {"cpu": 200},
            {"cpu": 3000},
            id="requests-and-limits-on-their-own",
        ),
        pytest.param(shape([app("0", "1")]), {}, {"cpu": 1000}, id="explicit-zero-stays"),
        pytest.param(
            shape([app({"memory": "1.1Gi"}), app({"memory": "1.1Gi"}, name="b")]),
            {"memory": 2362232013},
            {},
            id="rounded-once-per-pod",
        ),
        pytest.param(
            shape([app(limits={MANAGEMENT_CPU: "2k"})]),
            {MANAGEMENT_CPU: 2000},
            {MANAGEMENT_CPU: 2000},
            id="management-cpu-is-not-cpu",
        ),
    ],
)
def test_effective_values(built, requests, limits):
    figures = footprint(built)
    assert (figures.requests, figures.limits) == (requests, limits)
    assert total(astuple(figures.breakdown)) == requests
    assert total(astuple(figures.limit_breakdown)) == limits


def test_breakdown_names_each_part_and_the_init_container_behind_it():
    inits = [container("proxy", "100m", sidecar=True), container("migrate", "500m", "3")]
    built = shape(
        [app("200m", "400m")], inits, overhead={"cpu": "250m"}, resources={"requests": {"cpu": "1"}}
    )
    figures = footprint(built)
    assert [part["cpu"] for part in astuple(figures.breakdown)] == [200, 100, 300, 400, 250]
    assert figures.request_causes == figures.limit_causes == {"cpu": "migrate"}
    assert figures.unbounded == ("cpu", "memory")


def resizing(*changes, reason=None):
    """Each change is the spec's CPU and the status's."""
    apps = [app(wanted, name=f"c{index}") for index, (wanted, _) in enumerate(changes)]
    statuses = [
        {"name": f"c{index}", "resources": {"requests": {"cpu": has}}, "allocatedResources": {"cpu": has}}
        for index, (_, has) in enumerate(changes)
    ]
    conditions = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    return shape(apps, status={"containerStatuses": statuses, "conditions": conditions})


@pytest.mark.parametrize("minor", [28, 32, 34, 37])
@pytest.mark.parametrize(
    ("wanted", "reason", "counted"),
    [("5", "Deferred", 5000), ("100", "Infeasible", 300), ("100m", None, 300)],
)
def test_resize(minor, wanted, reason, counted):
    assert footprint(resizing((wanted, "300m"), reason=reason), minor).requests == {"cpu": counted}


@pytest.mark.parametrize(("minor", "counted"), [(26, 3000), (34, 4000), (36, 4000), (37, 3000)])
def test_opposite_resizes(minor, counted):
    assert footprint(resizing(("2", "1"), ("1", "2")), minor).requests == {"cpu": counted}


@pytest.mark.parametrize(("minor", "counted"), [(32, 100), (33, 300)])
def test_sidecars_resize_from_1_33(minor, counted):
    status = {"initContainerStatuses": [{"name": "s", "resources": {"requests": {"cpu": "300m"}}}]}
    built = shape([app()], [container("s", "100m", sidecar=True)], status)
    assert footprint(built, minor).requests == {"cpu": counted}


@pytest.mark.parametrize(("minor", "counted"), [(34, 1000), (36, 2000)])
def test_pod_level_resize(minor, counted):
    built = shape(
        [app()], status={"resources": {"requests": {"cpu": "2"}}}, resources={"requests": {"cpu": "1"}}
    )
    assert footprint(built, minor).requests == {"cpu": counted}


@pytest.mark.parametrize(
    ("built", "minor", "qos"),
    [
        (shape([app(limits=sized("1"))]), 34, "Guaranteed"),
        (shape([app(limits=sized("1"))], [container("i")]), 34, "Burstable"),
        (shape([app({"cpu": "0", "nvidia.com/gpu": "1"})]), 34, "BestEffort"),
        (shape([app()], overhead=KATA), 34, "BestEffort"),
        (shape([app()], resources={"limits": sized("1")}), 34, "Guaranteed"),
        (shape([app("1")], resources={}), 34, "BestEffort"),
        (shape([app("1")], resources={}), 37, "Burstable"),
        (shape([app("1")], status={"qosClass": "Guaranteed"}), 34, "Guaranteed"),
    ],
)
def test_qos(built, minor, qos):
    assert footprint(built, minor).qos == qos


@pytest.mark.parametrize(
    ("built", "exclusive", "shared"),
    [
        pytest.param(
            shape(
                [app(limits=sized("2000m")), app(limits=sized("500m"), name="b")], overhead={"cpu": "250m"}
            ),
            2,
            750,
            id="overhead-is-never-pinned",
        ),
        pytest.param(
            shape([app(limits=sized("4")), app(limits=sized("300m"), name="b")]), 4, 300, id="per-container"
        ),
        pytest.param(shape([app(limits=sized("1500m"))]), 0, 1500, id="fractional"),
        pytest.param(shape([app("2", "2")]), 0, 2000, id="burstable"),
        pytest.param(
            shape([app(limits=sized("2"))], resources={"limits": sized("2")}), 0, 2000, id="pod-level"
        ),
    ],
)
def test_eligible_cpus(built, exclusive, shared):
    request, eligible = footprint(built).requests["cpu"], running_eligible_cpus(built)
    split = cpu_split(request=request, eligible=eligible, pinning=None, is_bound=True)
    assert (split.exclusive, split.shared) == (exclusive, shared)
