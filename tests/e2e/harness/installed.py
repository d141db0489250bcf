"""The shipped manifests in force, with a process on loopback standing in for each container."""

import re
import shlex
from contextlib import contextmanager

import yaml

from moorage.apis.base import FEATURES
from moorage_app.install.apply import apply, name_of, shipped
from moorage_app.install.crds import select
from moorage_app.install.kustomize import find
from moorage_app.install.render import Values, containers, render
from moorage_app.manifests import MANIFESTS
from moorage_app.options import DEFAULT_NAMESPACE
from moorage_app.sandbox.installation import as_admin
from moorage_app.sandbox.processes import LOOPBACK
from tests.e2e.harness.replicas import ObservedReplica


@contextmanager
def installed(cluster, features=FEATURES, *, scheduler=True):
    """A ready replica, which the API server calls by the Service."""
    replica = ObservedReplica(cluster, None, webhook_url=None)
    objects = render(select(features), Values())
    deployment = find(objects, "Deployment", "moorage")
    objects.remove(deployment)
    find(objects, "Service", "moorage")["spec"] = {
        "type": "ExternalName",
        "externalName": "localhost",
    }
    # Such a Service maps no port.
    for webhook in (webhook for each in objects for webhook in each.get("webhooks", ())):
        webhook["clientConfig"]["service"]["port"] = replica.webhook_port

    async def install(client):
        return [line async for line in apply(client, objects)]

    as_admin(cluster, install)
    account = deployment["spec"]["template"]["spec"]["serviceAccountName"]
    replica.kubeconfig = cluster.kubeconfig_for(DEFAULT_NAMESPACE, account)
    replica.start_server(["--shutdown-delay=0"])
    try:
        if scheduler:
            replica.scheduler = _start_scheduler(cluster, replica, deployment)
        replica.wait_ready()
        yield replica
    finally:
        for process in filter(None, (replica.server, replica.scheduler)):
            process.kill()


def _start_scheduler(cluster, replica, deployment):
    """The shipped command and configuration, but for addresses and credentials."""
    files = cluster.kube.get("ConfigMap", "moorage-scheduler", DEFAULT_NAMESPACE)["data"]
    config = yaml.safe_load(files["scheduler.yaml"])
    config["clientConnection"]["kubeconfig"] = str(replica.kubeconfig)
    config["extenders"][0]["urlPrefix"] = replica.extender_url
    (cluster.directory / "scheduler.yaml").write_text(yaml.safe_dump(config))
    program, *flags = (
        word.replace("/etc/moorage", str(cluster.directory)).replace(
            "$(MOORAGE_NAMESPACE)", DEFAULT_NAMESPACE
        )
        for word in containers(deployment)["scheduler"]["command"]
    )
    flags += [
        f"--bind-address={LOOPBACK}",
        f"--secure-port={cluster.group.reserve_port()}",
        # The port's reservation is a bound socket.
        "--permit-address-sharing",
        f"--authentication-kubeconfig={replica.kubeconfig}",
        f"--authorization-kubeconfig={replica.kubeconfig}",
    ]
    return cluster.group.start(
        "moorage-scheduler", [cluster.programs / program, *flags], cluster.env
    )


def stored_manifests(kube):
    """Those of an install that the cluster has, by name."""
    found = {
        name_of(each): kube.find(each["kind"], each["metadata"]["name"], DEFAULT_NAMESPACE)
        for each in shipped(DEFAULT_NAMESPACE)
    }
    return {name: each for name, each in found.items() if each}


def runbook_steps(verb):
    """The arguments of the kubectl commands with that verb among its numbered steps."""
    runbook = (MANIFESTS.parent / "docs" / "runbook.md").read_text(encoding="utf-8")
    commands = map(shlex.split, re.findall(r"^   kubectl (.*)$", runbook, re.MULTILINE))
    return [arguments for arguments in commands if verb in arguments]
