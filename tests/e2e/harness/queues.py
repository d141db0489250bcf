"""Queues on a test's cluster."""

from moorage.apis.kueue import QUEUE_NAME
from tests.e2e.harness import condition, job, name_of, node_of, wait_for
from tests.queue_builders import FINISHED, cluster_queue, flavor, local_queue, workload


class Team:
    """A namespace, with a ClusterQueue and a LocalQueue of the same name."""

    def __init__(self, kube, namespace):
        self.kube, self.name = kube, namespace

    def open(self, *flavors, **queue):
        for each in flavors or [flavor()]:
            self.kube.apply(each)
        self.kube.create(cluster_queue(self.name, **queue))
        self.kube.create(local_queue(self.name, self.name))
        return self

    def run(
        self, name, *, parallelism=1, spec=None, annotations=None, pod_annotations=None, **template
    ):
        """Creates a queued Job that no pod's failure may be counted against."""
        metadata = {"labels": {QUEUE_NAME: self.name}, "annotations": annotations or {}}
        spec = {
            "parallelism": parallelism,
            "completions": parallelism,
            "backoffLimit": 0,
            **(spec or {}),
        }
        body = self.job(name, metadata=metadata, spec=spec, annotations=pod_annotations, **template)
        return self.kube.create(body)

    def pods(self, job):
        return self.kube.list("Pod", self.name, labels=f"job-name={job}")

    def running(self, job, count=1):
        """The names of its pods' nodes, once that many are Ready."""
        return sorted(map(node_of, self.kube.wait_ready(self.name, count, f"job-name={job}")))

    def end(self, job):
        """Has the Job's pods succeed, and waits for it to complete."""
        for each in self.kube.pods(self.name, f"job-name={job}"):
            self.kube.finish_pod(name_of(each), self.name)
        wait_for(lambda: condition(self.get(job, "Job"), "Complete"), what=f"{job} to complete")

    def submit(self, name, **arguments):
        return self.kube.create(workload(name, self.name, **{"queue": self.name, **arguments}))

    def job(self, name, *, metadata=None, **arguments):
        queued = {"labels": {QUEUE_NAME: self.name}} if metadata is None else metadata
        return job(name, self.name, metadata=queued, **arguments)

    def get(self, name, kind="Workload"):
        return self.kube.get(kind, name, self.name)

    def patch(self, name, kind="Workload", **spec):
        return self.kube.patch(kind, name, {"spec": spec}, self.name)

    def finish(self, name):
        self.kube.patch("Workload", name, {"status": FINISHED}, self.name, subresource="status")

    def admitted(self):
        workloads = self.kube.list("Workload", self.name)
        return {name_of(each) for each in workloads if holds_quota(each)}

    def wait_admitted(self, *names):
        wait_for(self.admitted, lambda found: found == set(names), what=f"{names} to hold quota")

    def wait_told(self, name, text):
        """Its condition, once that says so. It has then been judged, and was not admitted."""
        return wait_for(
            lambda: condition(self.get(name), "Admitted"),
            lambda told: told["status"] == "False" and text in told["message"],
            what=f"{name} to be told {text!r}",
        )

    def wait_status(self, kind="ClusterQueue", **wanted):
        return wait_for(
            lambda: self.get(self.name, kind)["status"],
            lambda status: wanted.items() <= status.items(),
            what=f"the {kind} to report {wanted}",
        )

    def wait_event(self, name, text):
        def messages():
            return [event["message"] for event in self.kube.events(self.name, name)]

        wait_for(messages, lambda found: any(text in each for each in found), what=repr(text))


def holds_quota(workload):
    return bool(workload["spec"].get("admission")) and not condition(workload, "Finished")
