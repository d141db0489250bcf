"""Keeps each service's lowest count of Ready pods."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.pod_watch import following_pods
from moorage.rules.pod_summary import PodSummary
from moorage_app.sandbox.control_plane import ControlPlane


@contextmanager
def lowest_ready(plane: ControlPlane, namespace: str) -> Iterator[dict[str, int]]:
    """Yield the lowest counts so far, by the label `app`. An empty `namespace` means all."""
    ready, lowest = Counter[str](), dict[str, int]()

    def count(old: PodSummary | None, new: PodSummary | None) -> None:
        ready.update(_app_if_ready(new))
        for app in _app_if_ready(old):
            ready[app] -= 1
            lowest[app] = min(lowest.get(app, ready[app]), ready[app])

    with following_pods(plane, namespace, count):
        lowest.update({**ready, **lowest})
        yield lowest


def _app_if_ready(pod: PodSummary | None) -> list[str]:
    return [pod.labels["app"]] if pod and pod.ready and not pod.terminating else []
