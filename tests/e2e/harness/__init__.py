"""What end-to-end tests import. The fixtures are in tests/e2e/conftest.py."""

from moorage.cluster.errors import ApiError, Conflict, NotFound
from moorage_app.sandbox.nodes import node
from moorage_app.sandbox.pod_script import EXIT_CODE, NEVER, READY_AFTER, RUN_FOR, STOP_AFTER
from moorage_app.sandbox.waiting import wait_for
from tests.e2e.harness.builders import deployment, job, pod, stateful_set, taint
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.readers import condition, is_ready, name_of, node_of
from tests.e2e.harness.replicas import Moorage

__all__ = [
    "EXIT_CODE",
    "NEVER",
    "READY_AFTER",
    "RUN_FOR",
    "STOP_AFTER",
    "ApiError",
    "Cluster",
    "Conflict",
    "Moorage",
    "NotFound",
    "condition",
    "deployment",
    "is_ready",
    "job",
    "name_of",
    "node",
    "node_of",
    "pod",
    "stateful_set",
    "taint",
    "wait_for",
]
