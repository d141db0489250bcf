"""What every API object has: a kind, a key and metadata."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar, get_args

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from moorage.apis.labels import MANAGED_BY, MANAGER

Json = dict[str, Any]
Feature = Literal["spot", "pods", "queues", "nodes"]
FEATURES: tuple[Feature, ...] = get_args(Feature)
Int32 = Annotated[int, Field(ge=-(2**31), le=2**31 - 1, json_schema_extra={"format": "int32"})]
IntOrString = Annotated[int | str, WithJsonSchema({"x-kubernetes-int-or-string": True})]


class Model(BaseModel):
    """The fields that Moorage reads. Others are dropped, so never write a model back whole."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        defer_build=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


M = TypeVar("M", bound=Model)


def compacted(model: M) -> M:
    """Halve a model's memory by sharing its `model_fields_set` with similar models."""
    given = _shared_set(frozenset(model.model_fields_set))
    object.__setattr__(model, "__pydantic_fields_set__", given)
    for name in given:
        value = getattr(model, name)
        for part in value if isinstance(value, tuple) else (value,):
            if isinstance(part, Model):
                compacted(part)
    return model


_shared_set = lru_cache(maxsize=1024)(set[str])


class Documented(Model):
    """A model in a CRD. Its attribute docstrings become the text of `kubectl explain`."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Extensible(Documented):
    """A block whose unknown fields the API server keeps, so that validation can name them."""

    model_config = ConfigDict(extra="allow", validate_by_name=False)


class Key(NamedTuple):
    """An object's namespace and name. The namespace is empty for a cluster-scoped object."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def key_of(raw: Json) -> Key:
    return Key(raw["metadata"].get("namespace", ""), raw["metadata"]["name"])


class OwnerReference(Model):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None


class ObjectMeta(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: AwareDatetime | None = None
    deletion_timestamp: AwareDatetime | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Resource(Model):
    """An object that the API server stores."""

    metadata: ObjectMeta = ObjectMeta()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def resource_version(self) -> str:
        return self.metadata.resource_version

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels

    @property
    def annotations(self) -> dict[str, str]:
        return self.metadata.annotations

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None


class Condition(Model):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: AwareDatetime | None = None
    observed_generation: int | None = None


def find_condition(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)


def is_true(conditions: tuple[Condition, ...], type_: str) -> bool:
    return any(c.type == type_ and c.status == "True" for c in conditions)


R_co = TypeVar("R_co", bound=Resource, covariant=True)


@dataclass(frozen=True, eq=False)
class Kind(Generic[R_co]):
    """A resource kind: its API path, and the model that parses its objects."""

    api_version: str
    name: str
    plural: str
    model: type[R_co]
    namespaced: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    def path(self, namespace: str = "") -> str:
        root = "/apis" if self.group else "/api"
        scope = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        return f"{root}/{self.api_version}{scope}/{self.plural}"

    def stub(self, key: Key) -> Json:
        """Return an object with only apiVersion, kind, name and namespace."""
        scope = {"namespace": key.namespace} if self.namespaced else {}
        metadata = {"name": key.name, **scope}
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata}

    def managed_stub(self, key: Key, labels: Mapping[str, str] | None = None) -> Json:
        """Return `stub(key)` with Moorage's managed-by label and any other `labels`."""
        stub = self.stub(key)
        stub["metadata"]["labels"] = {MANAGED_BY: MANAGER, **(labels or {})}
        return stub


class Column(NamedTuple):
    """A column of `kubectl get`."""

    name: str
    type: str
    json_path: str
    wide: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomKind(Kind[R_co]):
    """A kind defined by a CRD. Moorage installs the CRD only if `feature` is set."""

    feature: Feature | None = None
    columns: tuple[Column, ...] = ()
    short_names: tuple[str, ...] = ()

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.group}"
