"""Facts of objects in plain JSON."""


def name_of(body):
    return body["metadata"]["name"]


def node_of(pod):
    return pod["spec"].get("nodeName", "")


def condition(body, type_):
    """That condition, or an empty dict."""
    conditions = body.get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == type_), {})


def is_ready(pod):
    """As a ReplicaSet counts it: a terminating pod is not."""
    ready = condition(pod, "Ready").get("status") == "True"
    return ready and "deletionTimestamp" not in pod["metadata"]
