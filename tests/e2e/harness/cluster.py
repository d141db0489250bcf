"""One test module's control plane."""

import itertools

from moorage_app.sandbox.control_plane import ControlPlane
from moorage_app.sandbox.installation import install_kinds
from tests.e2e.harness.kube import AdminKube, run


class Cluster(ControlPlane):
    def __init__(self):
        super().__init__()
        self.kube = AdminKube(self)
        self.scheduler = None
        self._numbers = itertools.count(1)

    def start(self, *, crds=True, controllers=True, scheduler=True, api_server_flags=()):
        self.start_api_server(api_server_flags)
        if crds:
            install_kinds(self)
        if scheduler:
            self.scheduler = self.start_scheduler()
        if controllers:
            self.start_controllers()
            self.wait_for_controllers()

    def restart_api_server(self):
        """On the same port and data. To keep it down: `api_server.kill()`, and later this."""
        self.api_server.kill()
        self.api_server.start()
        self.wait_for_api_server()

    def new_namespace(self, name="", labels=None):
        metadata = {"name": name or f"test-{next(self._numbers)}", "labels": labels or {}}
        self.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return metadata["name"]

    def cli(self, *arguments, env=None, **options):
        """Run `moorage ...` as admin. It must succeed, unless `check=False`."""
        command = self.python_command("moorage_app", *arguments)
        return run(command, self.python_env | (env or {}), **options)

    def kubectl(self, *arguments, **options):
        return run([self.programs / "kubectl", *arguments], self.env, **options)
