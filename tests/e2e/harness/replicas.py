"""Replicas of Moorage on a test's cluster."""

import random

from moorage_app.options import DEFAULT_NAMESPACE
from moorage_app.sandbox.installation import install_account
from moorage_app.sandbox.processes import LOOPBACK
from moorage_app.sandbox.replica import Replica
from tests.e2e.harness.balancer import Balancer

_PROBE_SECONDS = 1


class ObservedReplica(Replica):
    """Signals go to `.server` or `.scheduler`: kill(), stop(), freeze(), thaw(), send()."""

    def restart(self, flags=None, *, wait=True):
        """`kill -9` the server, if it runs, and start it on the same ports."""
        self.server.kill()
        if flags is not None:
            self.server.command = self.command(flags)
        self.server.start()
        if wait:
            self.wait_ready()

    def logs(self):
        return self.server.logs()


class Moorage:
    """Its replicas share `webhook_url`, which leads to a ready one as a Service would.

    What it lacks itself (`restart`, `metric`, `logs`, `server`, `extender_url`) is the first's.
    """

    def __init__(self, cluster, flags=()):
        self.cluster = cluster
        self.flags = ["--shutdown-delay=0", *flags]
        self.namespace = DEFAULT_NAMESPACE
        self.kubeconfig = install_account(cluster)
        self.replicas = []
        self._balancer = Balancer(self._webhook_ports)
        self.webhook_url = f"https://{LOOPBACK}:{self._balancer.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._balancer.close()
        for replica in list(self.replicas):
            self.remove_replica(replica)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.replicas[0], name)

    def add_replica(
        self, *flags, scheduler=False, wait=True, kubeconfig=None, env=None, webhook_url=""
    ):
        """`flags` follow the module's. `webhook_url=None` leaves that flag out."""
        replica = ObservedReplica(
            self.cluster,
            kubeconfig or self.kubeconfig,
            webhook_url=self.webhook_url if webhook_url == "" else webhook_url,
        )
        replica.start_server([*self.flags, *flags], env)
        if scheduler:
            replica.start_scheduler(kubeconfig=self.kubeconfig)
        self.replicas.append(replica)
        if wait:
            replica.wait_ready()
        return replica

    def remove_replica(self, replica):
        self.replicas.remove(replica)
        replica.server.kill()
        if replica.scheduler is not None:
            replica.scheduler.kill()

    def _webhook_ports(self):
        running = [replica for replica in self.replicas if replica.server.running]
        random.shuffle(running)
        if len(running) > 1:
            yield from (each.webhook_port for each in running if each.is_ready(_PROBE_SECONDS))
        yield from (each.webhook_port for each in running)
