"""Queued Jobs under the real Job controller."""

import pytest

from moorage.apis.batch import GRANT, READY_BY
from moorage.apis.kueue import QUEUE_NAME
from tests.e2e.harness import (
    NEVER,
    READY_AFTER,
    STOP_AFTER,
    ApiError,
    condition,
    name_of,
    node,
    node_of,
    pod,
    wait_for,
)
from tests.e2e.harness.queues import Team
from tests.queue_builders import flavor, priority_class

SERVE_FLAGS = ["--pods-ready-timeout=1h"]
MOORAGE_SCHEDULER = False


@pytest.fixture(scope="module", autouse=True)
def _nodes(kube, moorage):
    kube.create_all(
        [node("idle", {"pool": "idle"}, cpu=64), node("batch", {"pool": "batch"}, cpu=32)]
    )


@pytest.fixture
def team(kube, namespace):
    return Team(kube, namespace).open(flavor("batch", pool="batch"), cpu={"batch": 4})


def pods_of(team, name):
    return team.kube.list("Pod", team.name, labels=f"job-name={name}")


def running(team, name, count=1):
    pods = team.kube.wait_ready(team.name, count, f"job-name={name}")
    for each in pods:
        assert each["spec"]["nodeSelector"] == {"pool": "batch"}
        assert node_of(each) == "batch"
    return pods


def waits(team, name):
    team.wait_told(name, "cpu is short")
    assert team.get(name, "Job")["spec"]["suspend"]
    assert pods_of(team, name) == []


def end(team, name, **how):
    for each in pods_of(team, name):
        team.kube.finish_pod(name_of(each), team.name, **how)


def plain(team):
    return name_of(team.kube.create(team.job("subject", cpu=2, spec={"parallelism": 2})))


def limits_only(team):
    metadata, resources = {"annotations": {QUEUE_NAME: team.name}}, {"limits": {"cpu": "2"}}
    body = team.job("subject", metadata=metadata, resources=resources, spec={"parallelism": 2})
    return name_of(team.kube.create(body))


def generated_name(team):
    body = team.job("", cpu=2, spec={"parallelism": 5, "completions": 2})
    body["metadata"]["generateName"] = "subject-"
    return name_of(team.kube.create(body))


def from_cron_job(team):
    body = team.job("", cpu=2, spec={"parallelism": 2})
    template = {"metadata": {"labels": body["metadata"]["labels"]}, "spec": body["spec"]}
    spec = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": template}
    cron = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "cron"}, "spec": spec}
    team.kube.create(cron, team.name)
    # The CronJob controller creates the Job at once if it has missed a run.
    missed = {"status": {"lastScheduleTime": "2000-06-01T00:00:00Z"}}
    team.kube.patch("CronJob", "cron", missed, team.name, subresource="status")
    team.patch("cron", "CronJob", suspend=False)
    made = wait_for(
        lambda: [n for n in map(name_of, team.kube.list("Job", team.name)) if "cron" in n]
    )
    return made[0]


@pytest.mark.parametrize("submit", [plain, limits_only, generated_name, from_cron_job])
def test_a_job_waits_runs_on_its_flavor_and_frees_its_quota(kube, team, submit):
    kube.create(team.job("first", cpu=1, spec={"backoffLimit": 0}))
    running(team, "first")
    name = submit(team)
    waits(team, name)
    end(team, "first", exit_code=1)
    running(team, name, 2)
    assert "nodeSelector" not in team.get(name, "Job")["spec"]["template"]["spec"]
    kube.create(team.job("last", cpu=1))
    waits(team, "last")
    end(team, name)
    running(team, "last")
    ends = [wait_for(lambda n=n: condition(team.get(n), "Finished")) for n in ("first", name)]
    assert [each["reason"] for each in ends] == ["JobFailed", "JobComplete"]


@pytest.mark.parametrize("cascade", ["background", "orphan"])
def test_a_job_recreated_under_its_name_is_queued_again(kube, team, cascade):
    kube.create(team.job("again", cpu=4))
    [old_pod] = running(team, "again")
    kube.create(team.job("next", cpu=4))
    waits(team, "next")
    kube.kubectl("delete", "job", "again", "-n", team.name, f"--cascade={cascade}")
    kube.delete("Pod", name_of(old_pod), team.name)
    uid = kube.create(team.job("again", cpu=3))["metadata"]["uid"]
    running(team, "next")
    wait_for(lambda: team.get("again")["metadata"]["ownerReferences"][0]["uid"] == uid)
    wait_for(lambda: not pods_of(team, "again"))
    waits(team, "again")
    end(team, "next")
    running(team, "again")


def test_raised_parallelism_queues_again_with_no_pod_beyond_the_old_quota(kube, team):
    kube.create(team.job("other", cpu=2))
    kube.create(team.job("growing", cpu=1, spec={"parallelism": 2}))
    old = set(map(name_of, running(team, "growing", 2)))
    with kube.watch("Pod", team.name, labels="job-name=growing") as watch:
        assert team.patch("growing", "Job", parallelism=3)["spec"]["suspend"]
        assert "now needs 3 pods" in kube.warnings[0]
        team.wait_told("growing", "3 requested")
        wait_for(lambda: watch.current == [])
    assert {name_of(each) for state in watch.states() for each in state} == old
    end(team, "other")
    running(team, "growing", 3)
    kube.create(team.job("last", cpu=2))
    waits(team, "last")
    end(team, "growing")
    running(team, "last")


STOPS = {
    "suspended": lambda team: team.patch("slow", "Job", suspend=True),
    "workload-deleted": lambda team: team.kube.delete("Workload", "slow", team.name),
    "admission-cleared": lambda team: team.patch("slow", admission=None),
}


@pytest.mark.parametrize("how", STOPS)
def test_a_stopped_job_holds_its_quota_until_its_pods_are_gone(kube, team, how):
    kube.create(team.job("slow", cpu=4, annotations={STOP_AFTER: NEVER}))
    [lingering] = running(team, "slow")
    STOPS[how](team)
    wait_for(lambda: team.get("slow", "Job")["status"]["terminating"] == 1)
    assert (
        GRANT in kube.annotate("Job", "slow", {GRANT: None}, team.name)["metadata"]["annotations"]
    )
    kube.create(team.job("next", cpu=4))
    waits(team, "next")
    kube.delete("Pod", name_of(lingering), team.name, grace_seconds=0)
    # A Workload whose admission is cleared keeps its age, and so its place in the queue.
    first, second = ("slow", "next") if how == "admission-cleared" else ("next", "slow")
    running(team, first)
    waits(team, second)


def test_a_job_queues_at_its_templates_priority_once_that_class_exists(kube, team):
    kube.create(team.job("urgent", cpu=1, priorityClassName="urgent"))
    team.wait_event("urgent", "no PriorityClass is named 'urgent'")
    kube.create(priority_class("urgent", 50))
    running(team, "urgent")
    assert team.get("urgent")["spec"]["priority"] == 50


def test_a_user_cannot_bypass_the_queue(kube, team):
    kube.create(team.job("first", cpu=4))
    running(team, "first")
    copied = team.get("first", "Job")["metadata"]["annotations"]
    kube.create(
        team.job("eager", cpu=1, metadata={"annotations": copied | {QUEUE_NAME: team.name}})
    )
    waits(team, "eager")
    assert team.patch("eager", "Job", suspend=False)["spec"]["suspend"]
    assert "stays suspended" in kube.warnings[0]
    assert GRANT not in team.get("eager", "Job")["metadata"]["annotations"]
    with pytest.raises(ApiError, match="belongs to a Job that does not own this pod"):
        kube.create(pod("foreign", team.name, labels={"moorage.dev/workload": "first"}))

    kube.create(team.job("unqueued", metadata={}))
    for name, queue in (("first", None), ("first", "other"), ("unqueued", team.name)):
        with pytest.raises(ApiError, match="cannot join, leave or change a queue"):
            kube.patch("Job", name, {"metadata": {"labels": {QUEUE_NAME: queue}}}, team.name)
    kube.annotate("Job", "eager", {QUEUE_NAME: "other"}, team.name)
    team.wait_told("eager", "other does not exist")
    kube.annotate("Job", "eager", {QUEUE_NAME: None}, team.name)
    wait_for(lambda: not kube.find("Workload", "eager", team.name))


def test_a_job_whose_pods_are_not_ready_in_time_gives_its_quota_back(kube, team):
    kube.create(team.job("stuck", cpu=4, annotations={READY_AFTER: NEVER}))
    wait_for(lambda: pods_of(team, "stuck"))
    kube.create(team.job("healthy", cpu=4))
    waits(team, "healthy")
    # Move the deadline, as a timeout short enough to wait for would also stop the other Job.
    assert READY_BY in team.get("stuck", "Job")["metadata"]["annotations"]
    kube.annotate("Job", "stuck", {READY_BY: "2020-01-01T00:00:00+00:00"}, team.name)
    running(team, "healthy")
    waits(team, "stuck")
    team.wait_event("stuck", "only 0 of its 1 pods were Ready in time")
    wait_for(lambda: READY_BY not in team.get("healthy", "Job")["metadata"]["annotations"])


def test_a_deleted_queue_leaves_no_series(team, kube, moorage):
    def series():
        return {s.name for s in moorage.samples() if s.labels.get("cluster_queue") == team.name}

    team.submit("w", cpu=1)
    wait_for(series, lambda names: "kueue_admitted_workloads_total" in names)
    team.finish("w")
    kube.delete("ClusterQueue", team.name)
    wait_for(series, lambda names: not names)


def test_the_templates_flavor_label_limits_the_choice(kube, namespace):
    flavors = flavor("idle", pool="idle"), flavor("batch", pool="batch")
    team = Team(kube, namespace).open(*flavors, cpu={"idle": 4, "batch": 4})
    labelled = team.job("j", cpu=1)
    template = labelled["spec"]["template"]
    template.setdefault("metadata", {}).setdefault("labels", {})["moorage.dev/flavor"] = "typo"
    kube.create(labelled)
    team.wait_told("j", "ResourceFlavor typo, which does not exist")
    team.patch("j", "Job", template={"metadata": {"labels": {"moorage.dev/flavor": "later"}}})
    team.wait_told("j", "ResourceFlavor later, which does not exist")
    kube.create(flavor("later", pool="batch"))
    running(team, "j")


def test_a_status_that_cannot_be_read_stops_neither_its_job_nor_its_queue(team, kube):
    kube.create(team.job("j", cpu=3))
    running(team, "j")
    odd = {"type": "Odd", "status": "True", "lastTransitionTime": "0000-01-01T00:00:00Z"}
    kube.patch("Workload", "j", {"status": {"conditions": [odd]}}, team.name, subresource="status")
    wait_for(lambda: condition(team.get("j"), "Admitted"))
    team.submit("small", cpu=1)
    team.wait_admitted("j", "small")
    assert not team.get("j", "Job")["spec"]["suspend"]


def test_a_pod_cannot_be_resized_past_its_pod_set(team, kube):
    kube.create(team.job("j", cpu=2))
    (started,) = running(team, "j")
    # A kubelet that can resize says so by reporting each container's resources.
    statuses = [each | {"resources": {}} for each in started["status"]["containerStatuses"]]
    reported = {"status": {"containerStatuses": statuses}}
    kube.patch("Pod", name_of(started), reported, team.name, subresource="status")

    def resize(cpu):
        (container,) = started["spec"]["containers"]
        patch = {"spec": {"containers": [container | {"resources": {"requests": {"cpu": cpu}}}]}}
        return kube.patch("Pod", name_of(started), patch, team.name, subresource="resize")

    resize("1")
    assert resize("2")["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "2"}
    with pytest.raises(ApiError, match="has quota for cpu=2 per pod"):
        resize("3")
