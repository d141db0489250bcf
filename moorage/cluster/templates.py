"""Lists the objects that will go on making pods from a template."""

from moorage.cluster.client import Client
from moorage.cluster.errors import ApiError
from moorage.rules.explain.subjects import CRON_JOB, CronJob, Subject, subject_of
from moorage.rules.state import ClusterState


async def list_subjects(client: Client, state: ClusterState, namespace: str = "") -> list[Subject]:
    """Return the controllers that have a template, and the CronJobs if they may be listed."""
    subjects = [
        subject_of(kind, each)
        for kind, controllers in state.controllers.items()
        for each in controllers.values()
        if namespace in ("", each.namespace) and each.spec.template.spec.containers
    ]
    try:
        cron_jobs = await client.list(CRON_JOB, namespace)
    except ApiError as error:
        if error.status != 403:
            raise
        cron_jobs = []
    return subjects + [
        subject_of(CRON_JOB.name, CronJob.model_validate(each)) for each in cron_jobs
    ]
