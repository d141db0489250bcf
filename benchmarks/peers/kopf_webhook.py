"""The mutation of mutation.rego, on kopf: `kopf_webhook PORT CERTIFICATES TABLES`."""

import json
import sys
from pathlib import Path
from typing import Any

import kopf
import uvloop

from moorage.apis import labels as label
from moorage.apis.base import Json
from moorage_app.sandbox.processes import LOOPBACK


def serve(port: int, certificates: Path, tables: Json) -> None:
    async def mutate(body: Any, patch: Any, namespace: str | None, **_: Any) -> None:
        labels, spec = body["metadata"]["labels"], body["spec"]
        if label.FLAVOR in labels:
            wanted = tables["flavors"][labels[label.FLAVOR]]
        else:
            owner = body["metadata"]["ownerReferences"][0]["name"]
            name = owner.removesuffix(f"-{labels[label.POD_TEMPLATE_HASH]}")
            wanted = tables["components"][namespace][name]
        patch.metadata.labels.update(wanted["labels"])
        patch.metadata.annotations.update(wanted["annotations"])
        if wanted["nodeSelector"]:
            patch.spec["nodeSelector"] = wanted["nodeSelector"]
        if "schedulerName" in wanted and spec["schedulerName"] == "default-scheduler":
            patch.spec["schedulerName"] = wanted["schedulerName"]
        if missing := [each for each in wanted["tolerations"] if each not in spec["tolerations"]]:
            patch.spec["tolerations"] = [*spec["tolerations"], *missing]

    kopf.on.mutate("v1", "pods", id="mutate", operations=["CREATE"])(mutate)
    # Named, as kopf would otherwise try any library for Kubernetes that happens to be installed.
    kopf.on.login()(kopf.login_with_kubeconfig)
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.admission.server = kopf.WebhookServer(
        addr=LOOPBACK,
        host=LOOPBACK,
        port=port,
        certfile=certificates / "tls.crt",
        pkeyfile=certificates / "tls.key",
    )
    # Without an identity it would look up the host's name.
    operator = kopf.operator(settings=settings, standalone=True, clusterwide=True, identity="peer")
    uvloop.run(operator)


if __name__ == "__main__":
    serve(int(sys.argv[1]), Path(sys.argv[2]), json.loads(Path(sys.argv[3]).read_text()))
