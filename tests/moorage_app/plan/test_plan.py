"""`moorage plan -f`, with no cluster."""

import json
import math
import random
from collections import Counter
from html.parser import HTMLParser

import pytest
import yaml
from typer.testing import CliRunner

from moorage.apis.labels import ARCH, HOSTNAME, INSTANCE_TYPE, REGION, ZONE
from moorage.apis.selectors import REQUIRED
from moorage.errors import MoorageError
from moorage_app.cli import build
from moorage_app.manifests import MANIFESTS
from tests.builders import spot_policy, spot_workload
from tests.e2e.harness import deployment, job, node, pod, stateful_set, taint

HEADER = (
    "instance_type,region,on_demand_price,spot_price,frequency,vcpus,memory_gib,gpus,architecture"
)
TYPES = (
    "a.small,r1,1,0.4,0,2,8,0,amd64",
    "a.large,r1,3,0.9,3,8,32,0,amd64",
    "g.gpu,r1,10,4,0,8,32,2,amd64",
    "z.arm,r1,0.5,0.2,0,2,8,0,arm64",
)
WHOLE = "--reserved=cpu=0,memory=0"
SPOT = ("--frequency=4",)


@pytest.fixture
def run(tmp_path):
    def run(objects, *flags, types=TYPES):
        (tmp_path / "prices.csv").write_text("\n".join((HEADER, *types)))
        files = ["-f-", f"--catalog={tmp_path}/prices.csv", f"--kubeconfig={tmp_path}/none"]
        done = CliRunner().invoke(
            build(), ["plan", *files, *flags], input=yaml.safe_dump_all(objects)
        )
        assert done.exception is None or isinstance(done.exception, MoorageError), done.output
        return done

    return run


@pytest.fixture
def plan(run):
    def plan(objects, *flags, **options):
        done = run(objects, WHOLE, "-ojson", *flags, **options)
        assert done.stdout, done.exception
        answer = json.loads(done.stdout)
        assert bool(done.exception) == bool(answer["unplaced"])
        assert answer["lowerBound"] <= answer["hourlyCost"]
        return answer

    return plan


def app(name="web", replicas=1, cpu=1, **more):
    return deployment(name, "shop", replicas=replicas, cpu=cpu, memory="1Gi", **more)


def bought(answer, *fields):
    found = Counter()
    for each in answer["fleet"]:
        found[" ".join(each[name] for name in fields or ("instanceType", "capacityType"))] += each[
            "count"
        ]
    return found


def selecting(name, key):
    return {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": key}


def apart(name, key=HOSTNAME):
    return {"podAntiAffinity": {REQUIRED: [selecting(name, key)]}}


def today(name, instance_type="a.large", zone="r1-a", labels=(), **more):
    known = {INSTANCE_TYPE: instance_type, REGION: "r1", ZONE: zone}
    return node(name, known | dict(labels), **({"cpu": 8, "memory": "32Gi"} | more))


def running(name, on, owner=None, labels=None, **spec):
    body = pod(name, "shop", nodeName=on, labels=labels, **spec) | {"status": {"phase": "Running"}}
    if owner:
        body["metadata"]["ownerReferences"] = [
            {"kind": owner[0], "name": owner[1], "uid": owner[1], "controller": True}
        ]
    return body


def on_port(port):
    ports = [{"containerPort": port, "hostPort": port}]
    return [{"name": "main", "ports": ports, "resources": {"requests": {"cpu": "100m"}}}]


def cron_job(name, **spec):
    template = {"spec": job(name, cpu=2)["spec"]}
    return job(name, "shop") | {"kind": "CronJob", "spec": {"jobTemplate": template, **spec}}


OWNED_JOB = job("due-1", "shop", cpu=2)
OWNED_JOB["metadata"]["ownerReferences"] = [{"kind": "CronJob", "name": "due", "controller": True}]
CONTROL = "node-role.kubernetes.io/control-plane"
WINDOWS = {"key": "kubernetes.io/os", "operator": "In", "values": ["windows"]}
ON_WINDOWS = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [WINDOWS]}]}}}
DAEMON = {**deployment("logs", "shop", cpu="500m"), "kind": "DaemonSet"}
GPU = {"limits": {"nvidia.com/gpu": 1}}
SPREAD = [selecting("web", ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
SMALL, LARGE = "a.small on-demand", "a.large on-demand"
HPA = {
    "apiVersion": "autoscaling/v2",
    "kind": "HorizontalPodAutoscaler",
    "metadata": {"name": "web", "namespace": "shop"},
    "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 8},
}
FLEETS = {
    "no policy means on demand": ([app(replicas=8)], (), {LARGE: 1}),
    "no pool holds over half": ([app(replicas=16)], SPOT, {"a.large spot": 2}),
    "the frequency limits the types": ([app(replicas=16)], ["--frequency=2"], {"a.small spot": 8}),
    "the floor": ([app(replicas=8)], ["--min-on-demand=25%"], {SMALL: 1, "a.small spot": 3}),
    "the flags leave a StatefulSet on demand": ([stateful_set("db", cpu=2)], SPOT, {SMALL: 1}),
    "--kind": ([stateful_set("db", cpu=2)], [*SPOT, "--kind=statefulsets"], {"a.small spot": 1}),
    "opting out": ([app(labels={"moorage.dev/spot": "false"})], SPOT, {SMALL: 1}),
    "Observe is planned as enforced": (
        [app(), spot_policy(mode="Observe")],
        (),
        {"a.small spot": 1},
    ),
    "a SpotWorkload beats the flags": (
        [app(), spot_workload(web={"minOnDemand": 1})],
        SPOT,
        {SMALL: 1},
    ),
    "a component's size": ([app(), spot_workload(web={"vCPUs": 6})], (), {LARGE: 1}),
    "a pod that selects spot itself": (
        [app(nodeSelector={"karpenter.sh/capacity-type": "spot"})],
        (),
        {"a.small spot": 1},
    ),
    "DaemonSets take room": ([app(replicas=8), DAEMON], (), {LARGE: 1, SMALL: 1}),
    "a DaemonSet for other nodes": (
        [app(replicas=8), {**deployment("logs", cpu=1, affinity=ON_WINDOWS), "kind": "DaemonSet"}],
        (),
        {LARGE: 1},
    ),
    "with a DaemonSet": (
        [app(affinity={"podAffinity": {REQUIRED: [selecting("logs", HOSTNAME)]}}), DAEMON],
        (),
        {SMALL: 1},
    ),
    "not the control plane's pods": (
        [app(), app("own", cpu=7, nodeSelector={CONTROL: ""})],
        (),
        {SMALL: 1},
    ),
    "a CronJob's run, once": (
        [
            cron_job("due"),
            OWNED_JOB,
            running("p", "", ("Job", "due-1"), cpu=2),
            cron_job("off", suspend=True),
        ],
        (),
        {SMALL: 1},
    ),
    "the largest running replica": (
        [
            stateful_set("db", "shop", replicas=2, cpu="100m"),
            *(
                running(f"db-{n}", "", ("StatefulSet", "db"), cpu=cpu)
                for n, cpu in enumerate((3, 1))
            ),
        ],
        (),
        {LARGE: 1},
    ),
    "the limit of pods": ([app(replicas=6, cpu="10m")], ["--max-pods=2"], {SMALL: 3}),
    "GPUs": ([deployment("train", replicas=3, resources=GPU)], (), {"g.gpu on-demand": 2}),
    "arm64 when asked": ([app()], ["--arch=amd64,arm64"], {"z.arm on-demand": 1}),
    "a selected type": ([app(nodeSelector={INSTANCE_TYPE: "a.large"})], (), {LARGE: 1}),
    "excluded types": ([app()], ["--exclude-type=*.SMALL"], {LARGE: 1}),
    "one replica a node": ([app(replicas=3, cpu="100m", affinity=apart("web"))], (), {SMALL: 3}),
    "apart from another": ([app(affinity=apart("db")), app("db")], (), {SMALL: 2}),
    "in another zone": ([app(affinity=apart("db", ZONE)), app("db")], (), {SMALL: 2}),
    "a host port": (
        [deployment(name, containers=on_port(80)) for name in "ab"],
        (),
        {SMALL: 2},
    ),
    "a spread over zones": (
        [app(replicas=4, cpu="100m", topologySpreadConstraints=SPREAD)],
        (),
        {SMALL: 3},
    ),
    "with another": (
        [
            app(cpu=2, affinity={"podAffinity": {REQUIRED: [selecting("db", HOSTNAME)]}}),
            app("db", cpu=2),
        ],
        (),
        {LARGE: 1},
    ),
    "with a component": (
        [
            app(cpu=2),
            app("db", cpu=2),
            spot_workload(web={"affinity": ["db"], "frequency": 4}, db={"frequency": 4}),
        ],
        (),
        {"a.large spot": 1},
    ),
    "a Job": ([job("once", spec={"parallelism": 8}, cpu=1)], (), {LARGE: 1}),
    "an autoscaler's minimum": ([app(replicas=None), HPA], (), {LARGE: 1}),
}


@pytest.mark.parametrize("case", FLEETS)
def test_the_fleet(plan, case):
    objects, flags, fleet = FLEETS[case]
    answer = plan(objects, *flags)
    assert (bought(answer), answer["unplaced"]) == (fleet, [])


def cheapest(pods, machines):
    """By exhaustion. A pod is (service, cores, whether it is of the floor, the most in a pool)."""
    best = math.inf

    def place(done, nodes):
        nonlocal best
        on_spot = Counter((machine, each) for machine, own in nodes if machine[2] for each in own)
        cost = sum(machine[0] for machine, _ in nodes)
        is_valid = all(sum(p[1] for p in own) <= machine[1] for machine, own in nodes) and all(
            not each[2] and count <= each[3] for (_, each), count in on_spot.items()
        )
        if is_valid and cost < best and done == len(pods):
            best = cost
        elif is_valid and cost < best:
            for at, (machine, own) in enumerate(nodes):
                place(done + 1, [*nodes[:at], (machine, [*own, pods[done]]), *nodes[at + 1 :]])
            for machine in machines:
                place(done + 1, [*nodes, (machine, [pods[done]])])

    place(0, [])
    return best


@pytest.mark.parametrize("seed", range(12))
def test_the_answer_to_a_small_case_is_an_exhaustive_searchs(plan, seed):
    dice = random.Random(seed)
    types = [
        (cores, dice.randint(8, 14) * cores, dice.randint(2, 9) * cores) for cores in (3, 4, 7)
    ]
    services = {
        name: (dice.randint(1, 3), dice.randint(1, 3), dice.randint(0, 1)) for name in "abc"
    }
    machines = [(price, cores, spot) for cores, *both in types for spot, price in enumerate(both)]
    pods = [
        (name, cores, number < floor, (replicas - floor + 1) // 2)
        for name, (replicas, cores, floor) in services.items()
        for number in range(replicas)
    ]
    objects = [app(name, replicas, cores) for name, (replicas, cores, _) in services.items()]
    objects.append(
        spot_workload(**{name: {"minOnDemand": each[2]} for name, each in services.items()})
    )
    rows = [f"t.{cores},r1,{full},{spot},0,{cores},64,0,amd64" for cores, full, spot in types]
    answer = plan(objects, "--zone=r1-a", types=rows)
    assert answer["hourlyCost"] == pytest.approx(cheapest(pods, machines)) == answer["lowerBound"]


def test_it_reserves_what_eks_does_unless_a_node_of_the_type_tells(run):
    def room(*objects):
        answer = json.loads(run([app(cpu=4), *objects], "-ojson").stdout)
        return answer["fleet"][0]["allocatable"]

    assert room() == {"cpu": "7910m", "memory": "28745Mi", "pods": "110"}
    assert room(today("n", cpu=7, memory="20Gi")).items() >= {"cpu": "7", "memory": "20Gi"}.items()


def test_a_dump_gives_todays_bill_the_real_requests_and_the_zones_of_volumes(plan):
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    stored = {"metadata": {"name": "data", "namespace": "shop"}, "spec": {"volumeName": "pv"}}
    control = taint("node-role.kubernetes.io/control-plane")
    answer = plan(
        [
            *(today(f"n{zone}", zone=f"r1-{zone}") for zone in "ab"),
            today("control", taints=[control]),
            running("etcd", "control", cpu=7),
            app(replicas=2, cpu="100m"),
            running("web-h-1", "na", ("ReplicaSet", "web-h"), {"pod-template-hash": "h"}, cpu=2),
            running("logs-1", "na", ("DaemonSet", "logs"), cpu="0"),
            running("done", "na", cpu=7) | {"status": {"phase": "Succeeded"}},
            running("db", "nb", cpu=2, volumes=[claim]),
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **stored},
        ],
        "--frequency=0",
    )
    assert bought(answer) == {"a.small spot": 2, SMALL: 1}
    assert bought(answer, "capacityType", "zone")["on-demand r1-b"] == 1
    assert (answer["pods"], answer["currentHourlyCost"], answer["hourlySavings"]) == (3, 6, 4.2)


@pytest.mark.parametrize("zones", ["aabc", "abbc", "abcc"])
def test_volumes_that_are_not_in_the_dump_keep_a_spread_stateful_set_in_its_zones(plan, zones):
    owner = stateful_set("web", "shop", replicas=4, cpu=2, topologySpreadConstraints=SPREAD)
    owner["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}}]
    claims = [[{"persistentVolumeClaim": {"claimName": f"data-web-{n}"}}] for n in range(4)]
    pods = [
        running(f"web-{n}", zone, ("StatefulSet", "web"), cpu=2, volumes=claims[n])
        for n, zone in enumerate(zones)
    ]
    answer = plan([owner, *pods, *(today(zone, zone=f"r1-{zone}") for zone in "abc")])
    assert bought(answer, "zone") == Counter(f"r1-{zone}" for zone in zones)


def test_the_bound_holds_for_any_reading_of_a_spread_over_nodes(plan):
    spread = [SPREAD[0] | {"topologyKey": HOSTNAME}]
    answer = plan([app(replicas=3, cpu="100m", topologySpreadConstraints=spread)])
    assert (answer["hourlyCost"], answer["lowerBound"]) == (3, 1)


def test_gpu_nodes_keep_their_taint_and_a_failed_gpu_hides_no_type(plan):
    reserved = taint("nvidia.com/gpu")
    nodes = [today(name, "g.gpu", taints=[reserved]) for name in "ab"]
    for each, gpus in zip(nodes, "20", strict=True):
        each["status"]["allocatable"]["nvidia.com/gpu"] = gpus
    answer = plan([app(), deployment("train", resources=GPU, tolerations=[reserved]), *nodes])
    taints = {e["instanceType"]: [t["key"] for t in e["taints"]] for e in answer["fleet"]}
    assert taints == {"a.small": [], "g.gpu": ["nvidia.com/gpu"]}


def test_what_each_rule_costs(plan):
    answer = plan([app(replicas=32)], "--frequency=0", "--min-on-demand=25%")
    costs = {(each["rule"], each["value"]): each["hourlyCost"] for each in answer["ruleCosts"]}
    assert (answer["hourlyCost"], answer["onDemandHourlyCost"]) == (7.8, 12)
    strict, loose = (
        {("frequency", n): 7.8 for n in range(3)},
        {("frequency", n): 5.7 for n in (3, 4)},
    )
    assert costs == {("minOnDemand", 0): 6.4, **strict, **loose}


def test_spare_nodes_cover_what_the_scheduler_cannot_pack(plan):
    tight = plan([app("a", 2, "1400m"), app("b", 2, "600m")], "--instance-type=a.small")
    assert (tight["hourlyCost"], tight["spareHourlyCost"]) == (2, 1)
    assert plan([app(replicas=4)])["spareHourlyCost"] == 0


UNPLACED = {
    "has room for cpu=64, memory=1Gi": ([app(cpu=64)], ()),
    "example.com/fpga=1": ([app(cpu=None, resources={"limits": {"example.com/fpga": 1}})], ()),
    f"selects by {ARCH}; --arch": ([app(nodeSelector={ARCH: "arm64"})], ()),
    "leaves it no zone or node": ([app(replicas=4, affinity=apart("web", ZONE))], ()),
    "no pod with app=gone": (
        [app(affinity={"podAffinity": {REQUIRED: [selecting("gone", HOSTNAME)]}})],
        (),
    ),
    "frequency 3 (15-20%) is above": (
        [app(cpu=6), spot_policy(fallback="Wait")],
        ["--exclude-type=g*"],
    ),
}


@pytest.mark.parametrize("reason", UNPLACED)
def test_a_pod_with_no_node_is_named_and_no_saving_is_claimed(plan, reason):
    objects, flags = UNPLACED[reason]
    nodes = [today(zone, zone=f"r1-{zone}") for zone in "abc"]
    answer = plan([*objects, app("other", labels={"moorage.dev/spot": "false"}), *nodes], *flags)
    (left,) = answer["unplaced"]
    assert (left["name"], left["pods"], answer["hourlySavings"]) == ("web", 1, None)
    assert reason in left["reason"]


def test_nothing_without_a_price_is_free(plan):
    types = [*TYPES, "free.huge,r1,0,0,0,64,256,0,amd64", "odd.huge,r1,,,0,64,256,0,amd64"]
    answer = plan([app(), today("n1"), today("n2", "odd.huge")], types=types)
    assert bought(answer) == {SMALL: 1}
    assert (answer["currentHourlyCost"], answer["hourlySavings"]) == (None, None)
    notes = "\n".join(answer["notes"])
    assert "no on-demand price for odd.huge (n2)" in notes
    assert "does without free.huge, odd.huge" in notes
    floor = plan([app(replicas=2)], "--min-on-demand=1", types=["a.small,r1,,0.4,0,2,8,0,amd64"])
    assert "an on-demand price" in floor["unplaced"][0]["reason"]


ERRORS = {
    "--region=mars-1": "region mars-1",
    "--instance-type=q*": "r1 has no type q*",
    "--exclude-type=*": "no amd64 instance type",
    "--min-on-demand=half": "--min-on-demand: ",
    "--arch=riscv": "neither amd64 nor arm64",
    "--reserved=disk=1": "--reserved: 'disk=1'",
    "--kind=Job": "give one",
    "--zone=a b": "--zone: 'a b'",
    "--node-class=default": "--node-class",
    "-nempty": "no pod to plan for",
}


@pytest.mark.parametrize("flag", ERRORS)
def test_a_bad_flag_is_named(run, flag):
    assert ERRORS[flag] in str(run([app()], flag).exception)


def test_two_regions_need_a_choice(run):
    done = run([app()], types=[*TYPES, "a.small,r2,1,1,0,2,8,0,amd64"])
    assert str(done.exception) == "name a region with --region; the catalog has r1, r2"


def in_groups():
    reserved = taint("team", "ml")
    trainer = app("train", nodeSelector={"team": "ml"}, tolerations=[reserved])
    return [app(replicas=4), trainer, today("n", labels={"team": "ml"}, taints=[reserved])]


def test_node_pools_keep_todays_groups_and_a_fallback(run):
    done = run(in_groups(), WHOLE, *SPOT, "--zone=r1-a,r1-b", "-okarpenter")
    pools = {
        each["metadata"]["name"]: each["spec"]["template"]
        for each in yaml.safe_load_all(done.stdout)
    }
    assert len(pools) == 4
    for name, template in pools.items():
        wanted = {each["key"]: each["values"] for each in template["spec"]["requirements"]}
        taints = [each["key"] for each in template["spec"].get("taints", ())]
        is_spot, is_own = name.startswith("spot"), "metadata" in template
        assert taints == ["team"] * is_own + ["karpenter.sh/capacity-type"] * is_spot
        assert (
            wanted[INSTANCE_TYPE] == ["a.large", "a.small", "g.gpu"][: len(wanted[INSTANCE_TYPE])]
        )
        assert wanted[ZONE] == ["r1-a", "r1-b"]
    assert {"spot", "on-demand"} < pools.keys()


def test_node_groups_and_their_priorities(run):
    done = run([app(replicas=4)], WHOLE, *SPOT, "--zone=r1-a,r1-b", "-ocluster-autoscaler")
    groups, expander = yaml.safe_load_all(done.stdout)
    sizes = {each["name"]: (each["desiredSize"], each["maxSize"]) for each in groups["nodeGroups"]}
    assert sizes == {
        f"{capacity}-a-small-r1-{zone}": size
        for capacity, size in (("spot", (1, 2)), ("on-demand", (0, 1)))
        for zone in "ab"
    }
    assert yaml.safe_load(expander["data"]["priorities"]) == {
        20: [".*spot-.*"],
        10: [".*on-demand-.*"],
    }


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(dict(attrs))

    def handle_data(self, data):
        self.text += data


def test_hostile_names_stay_text_and_the_page_loads_nothing(run):
    name = '<script>alert(1)</script><img src="//x" onerror=1>[red]\x1b[2Jé'
    objects = [app(name, cpu=64), app(nodeSelector={name: name}), today("n", name, zone="r1-a")]
    page, shown = Page(run(objects, "-ohtml").stdout), name.replace("\x1b", r"\x1b")
    assert page.tags.isdisjoint({"script", "img", "link", "iframe", "a"})
    assert page.attributes.isdisjoint({"src", "href", "onerror"})
    assert page.text.count(shown) >= 4 and "url(" not in page.text
    table = run(objects).stdout
    assert shown in table and "\x1b" not in table


def test_the_examples_give_the_readmes_page():
    examples = MANIFESTS / "examples"
    files = [f"-f{examples}/plan", f"--catalog={examples}/catalog/made-up-prices.csv"]
    done = CliRunner().invoke(
        build(), ["plan", *files, "--frequency=2", "--min-on-demand=25%", "-ohtml"]
    )
    assert done.exit_code == 0
    assert "Today, a month 2,336" in " ".join(Page(done.stdout).text.split())
