from datetime import timedelta

import pytest

from moorage.apis.autoscaling import Autoscaler
from moorage.apis.custom_kinds import CUSTOM_KINDS
from moorage.apis.extensions import Crd
from moorage.rules.catalog.sheet import read_sheet
from moorage.rules.doctor.autoscalers import check_autoscalers
from moorage.rules.doctor.catalog import check_catalog
from moorage.rules.doctor.crds import check_crds
from moorage.rules.doctor.findings import Caution, Finding, NotChecked
from moorage.rules.doctor.processes import LeaseSpec, check_version
from moorage.rules.doctor.reach import check_policies
from moorage.rules.doctor.templates import check_templates
from moorage.rules.explain.subjects import subject_of
from tests.builders import NOW, cluster_state, container, deployment, node, spot_workload
from tests.moorage.rules.catalog.price_lists import catalog_of, read_list
from tests.moorage.rules.explain.worlds import world
from tests.moorage.rules.pods.mutating import policies

FLAVORS = "resourceflavors.kueue.x-k8s.io"


def problems(outcome):
    assert all(each.fix for each in outcome.findings)
    return [each.problem for each in outcome.findings]


def crd(name, version, *, ours=True, **metadata):
    labels = {"app.kubernetes.io/managed-by": "moorage"} if ours else {}
    return Crd(
        metadata={"name": name, "labels": labels, **metadata},
        spec={"versions": [{"name": version, "served": True}]},
        status={"conditions": [{"type": "Established", "status": "True"}]},
    )


def crds(*features, replaced=()):
    own = [crd(k.crd_name, k.version) for k in CUSTOM_KINDS if k.feature in features]
    return {each.key: each for each in (*own, *replaced)}


def test_features_that_were_left_out_and_a_current_kueue_are_no_faults():
    kueue = [crd(name, "v1beta1", ours=False) for name in (FLAVORS, "workloads.kueue.x-k8s.io")]
    outcome = check_crds(crds("spot", "pods", replaced=kueue), ["spot", "pods"])
    assert problems(outcome) == []
    assert outcome.seen.startswith(f"3 are Moorage's, for spot, pods; someone else's: {FLAVORS}")


@pytest.mark.parametrize(
    ("stored", "problem"),
    [
        ([crd(FLAVORS, "v1alpha2", ours=False)], "is someone else's"),
        ([crd(FLAVORS, "v1alpha1")], "does not serve v1alpha2"),
        ([crd(FLAVORS, "v1alpha2", deletionTimestamp=NOW)], "is being deleted"),
    ],
)
def test_a_faulty_crd(stored, problem):
    (found,) = problems(check_crds(crds("pods", replaced=stored), []))
    assert found.startswith(f"the CRD {FLAVORS} {problem}")


def test_missing_crds():
    assert problems(check_crds({}, [])) == ["Moorage is not installed"]
    assert "spotworkloads.golem.spot-os.io is missing" in problems(check_crds({}, ["spot"]))[0]


@pytest.mark.parametrize(
    ("image", "skewed"),
    [("host:5000/s:v1.34.0", False), ("s:v1.34.9@sha256:00", False), ("s:v1.3.4", True)],
)
def test_version_skew(image, skewed):
    assert bool(problems(check_version(image, "v1.34.3-eks-3abb"))) == skewed


def test_an_image_without_a_version_is_not_judged():
    with pytest.raises(NotChecked):
        check_version("host:1.2/scheduler@sha256:00", "v1.34.3")


@pytest.mark.parametrize(
    ("holder", "age", "fresh"),
    [("a", 14, True), ("a", 16, False), ("a", -60, False), ("", 0, False)],
)
def test_a_lease_is_fresh_only_within_its_duration(holder, age, fresh):
    lease = LeaseSpec(holder_identity=holder, renew_time=NOW - timedelta(seconds=age))
    assert lease.is_fresh(NOW) == fresh


def test_catalog_coverage_and_age():
    nodes = [
        node("a", type="m", frequency=None, price=1),
        node("b", spot=False),
        node("c", price=1),
    ]
    facts, month = cluster_state(nodes).facts.values(), timedelta(days=31)
    assert problems(check_catalog(facts, imported_at=NOW - month, problem="", now=NOW)) == [
        "these nodes have no price, and rank last: no node.kubernetes.io/instance-type (1)",
        "these nodes have no interruption frequency, and get the default: m (1)",
        "the catalog was imported 31 days ago",
    ]


def test_googles_missing_rates_are_reported_until_a_bucket_is_chosen():
    def findings(nodes, *sheet, **options):
        facts = cluster_state(nodes).facts.values()
        listed = catalog_of(read_list("google.yml"), *map(read_sheet, sheet))
        outcome = check_catalog(
            facts, imported_at=NOW, problem="", now=NOW, catalog=listed, **options
        )
        return list(outcome.findings)

    spot = [node("a", type="n2-standard-2", frequency=None, price=1)]
    (failure,), (caution,) = findings(spot), findings([])
    assert (type(failure), type(caution)) == (Finding, Caution)
    assert failure.problem.startswith("Google publishes no interruption rates")
    assert "--default-frequency" in failure.fix
    assert findings(spot, default_frequency=2) == []
    assert findings([], "instance_type,frequency\nn2-standard-2,1") == []


def test_policies_that_do_nothing():
    given = policies(spot_workload(web={"frequency": 9}), spot_workload("jobs", "lab", batch={}))
    invalid, unreached = problems(check_policies(given, {}, {"shop"}))
    assert invalid.startswith("SpotWorkload shop/shop is invalid: spec.components.web.frequency")
    assert unreached == "SpotWorkload lab/jobs does nothing, as the webhook skips lab"


def hpa_problems(component, target=None, metric="resource", **named):
    containers = [container(cpu="500m", memory="1Gi"), container("proxy", cpu="500m")]
    built = world(
        [], spot_workload(web=component), deployments=[deployment("web", containers=containers)]
    )
    source = {"name": "cpu", "target": target or {"averageUtilization": 60}, **named}
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "metrics": [{metric: source}]}
    hpa = Autoscaler(metadata={"name": "web", "namespace": "shop"}, spec=spec)
    return problems(check_autoscalers(built, [hpa]))


def test_a_size_moves_a_utilization_threshold():
    assert hpa_problems({"vCPUs": 2})[0].endswith("scales at 1200m a pod, not 600m")
    assert hpa_problems({"memory": 5}, name="memory")[0].endswith("3072Mi a pod, not 614Mi")
    own = hpa_problems({"vCPUs": 2}, metric="containerResource", container="main")
    assert own[0].endswith("scales at 900m a pod, not 300m")


def test_unchanged_hpa_thresholds_are_not_reported():
    assert not hpa_problems({"vCPUs": 1})
    assert not hpa_problems({"memory": 5})
    assert not hpa_problems({"vCPUs": 2}, {"averageValue": "600m"})
    assert not hpa_problems({"vCPUs": 2}, metric="containerResource", container="proxy")


@pytest.mark.parametrize(
    ("taints", "fixes"), [(["spot"], ["--spot-taint spot:NoSchedule"]), ([], [])]
)
def test_a_taint_on_every_spot_node_is_a_finding(taints, fixes):
    built = world([node("a", taints=taints)], spot_workload(web={}))
    findings = check_templates(built, [subject_of("Deployment", deployment("web"))])
    assert [each.fix.removeprefix("give the server ") for each in findings] == fixes
