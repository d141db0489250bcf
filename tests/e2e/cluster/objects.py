"""The objects that these tests store."""

from moorage.apis.base import Key
from moorage.apis.core import CONFIG_MAP
from moorage.apis.kueue import WORKLOAD


def config_map(name, namespace, **data):
    return CONFIG_MAP.stub(Key(namespace, name)) | {"data": data}


def workload(name, namespace, memory="1Gi"):
    """The API server stores its pod spec unchecked, so `memory` can be anything."""
    container = {"name": "main", "resources": {"requests": {"memory": memory}}}
    pod_set = {"name": "main", "count": 1, "spec": {"containers": [container]}}
    return WORKLOAD.stub(Key(namespace, name)) | {"spec": {"podSets": [pod_set]}}
