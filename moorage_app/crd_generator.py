"""Rewrites manifests/crds from the models: `python -m moorage_app.crd_generator`."""

from pathlib import Path
from typing import get_args

import yaml

from moorage.apis.base import Column, CustomKind, Feature, Json, Key, Resource
from moorage.apis.custom_kinds import CUSTOM_KINDS
from moorage.apis.extensions import CRD
from moorage.apis.labels import MANAGED_BY, MANAGER
from moorage_app.crd_schema import structural_schema

FOLDER = Path(__file__).parent.parent / "manifests" / "crds"
_NOTICE = "# Generated from moorage/apis by `python -m moorage_app.crd_generator`. Do not edit.\n"
_AGE = Column("Age", "date", ".metadata.creationTimestamp")


class _WithoutAnchors(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def definition(kind: CustomKind[Resource]) -> Json:
    names: Json = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": kind.plural,
        "singular": kind.name.lower(),
    }
    if kind.short_names:
        names["shortNames"] = list(kind.short_names)
    version: Json = {"name": kind.version, "served": True, "storage": True}
    if "status" in kind.model.model_fields:
        version["subresources"] = {"status": {}}
    version["additionalPrinterColumns"] = [_column(each) for each in (*kind.columns, _AGE)]
    version["schema"] = {"openAPIV3Schema": structural_schema(kind.model)}
    crd = CRD.stub(Key("", kind.crd_name))
    crd["metadata"]["labels"] = {MANAGED_BY: MANAGER}
    crd["spec"] = {
        "group": kind.group,
        "names": names,
        "scope": "Namespaced" if kind.namespaced else "Cluster",
        "versions": [version],
    }
    return crd


def files() -> dict[Path, str]:
    """The text of every file that belongs in the folder."""
    features = get_args(Feature)
    documents = {FOLDER / "kustomization.yaml": _kustomization(list(features))}
    for feature in features:
        kinds = {f"{kind.crd_name}.yaml": kind for kind in CUSTOM_KINDS if kind.feature == feature}
        documents[FOLDER / feature / "kustomization.yaml"] = _kustomization(sorted(kinds))
        documents |= {FOLDER / feature / name: definition(kind) for name, kind in kinds.items()}
    return {
        path: _NOTICE + yaml.dump(document, Dumper=_WithoutAnchors, sort_keys=False, width=100)
        for path, document in documents.items()
    }


def main() -> None:
    wanted = files()
    for stale in set(FOLDER.rglob("*.yaml")) - wanted.keys():
        stale.unlink()
    for path, text in wanted.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _column(column: Column) -> Json:
    priority = {"priority": 1} if column.wide else {}
    return {"name": column.name, "type": column.type, "jsonPath": column.json_path, **priority}


def _kustomization(resources: list[str]) -> Json:
    return {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": resources,
    }


if __name__ == "__main__":
    main()
