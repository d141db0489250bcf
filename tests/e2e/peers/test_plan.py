"""The real Karpenter with the NodePools of `moorage plan`, from the folder MOORAGE_PEERS."""

import json
import subprocess

import pytest
import yaml

from benchmarks.autoscalers.deployments import whole
from benchmarks.autoscalers.karpenter import Karpenter
from benchmarks.autoscalers.mixes import SIX_SERVICES
from benchmarks.autoscalers.trial import Setup, Trial
from benchmarks.offerings import catalog_flags
from benchmarks.results import Skipped
from tests.e2e.nodes.objects import SHARED_DATA

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def trial():
    try:
        with Trial(Karpenter, Setup.WITH_MOORAGE, SHARED_DATA) as trial:
            yield trial
    except Skipped as cause:
        pytest.skip(str(cause))


def plan(trial, output):
    flags = [
        *catalog_flags(SHARED_DATA),
        *Karpenter.plan_flags,
        *("-f-", "--frequency=2", "--min-on-demand=25%", f"-o{output}"),
        "--node-class=karpenter.kwok.sh/KWOKNodeClass/default",
    ]
    command = trial.python_command("moorage_app", "plan", *flags)
    manifests = yaml.safe_dump_all(map(whole, SIX_SERVICES))
    return subprocess.check_output(command, env=trial.python_env, input=manifests, text=True)


def test_karpenter_runs_every_pod_on_the_planned_node_pools(trial):
    trial.kube.delete("NodePool", "default")
    for pool in yaml.safe_load_all(plan(trial, "karpenter")):
        pool["spec"]["disruption"]["consolidateAfter"] = "10s"
        trial.kube.create(pool)
    trial.cover(SIX_SERVICES)
    trial.deploy(SIX_SERVICES)
    trial.settle()
    answer = json.loads(plan(trial, "json"))
    print("Karpenter, plan, spare:", trial.bill(), answer["hourlyCost"], answer["spareHourlyCost"])
    assert trial.audit().broken_rules() == []
    assert answer["hourlyCost"] <= trial.bill() + 1e-9
