"""Runs every check. A check that the user lacks permissions for is reported as skipped."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from certs.secret import SECRET_NAME
from moorage.apis.admission import CONFIGURATION_KEY, MUTATING, VALIDATING
from moorage.apis.apps import DEPLOYMENT, STATEFUL_SET, Replicated
from moorage.apis.autoscaling import AUTOSCALER, Autoscaler
from moorage.apis.base import FEATURES, CustomKind, Json, Key, Kind, Resource
from moorage.apis.batch import JOB
from moorage.apis.core import NAMESPACE, NODE, POD, SECRET
from moorage.apis.extensions import CRD
from moorage.apis.karpenter import NODE_POOL
from moorage.apis.kueue import WORKLOAD
from moorage.apis.spot import SPOT_WORKLOAD
from moorage.cluster.client import AnyKind, Client
from moorage.cluster.errors import ApiError
from moorage.cluster.lease import LEASE, LEASE_NAME, LIST_FAILURES
from moorage.cluster.templates import list_subjects
from moorage.rules.doctor.autoscalers import check_autoscalers
from moorage.rules.doctor.catalog import check_catalog
from moorage.rules.doctor.crds import check_crds, check_lists
from moorage.rules.doctor.findings import Caution, Check, Diagnosis, Finding, NotChecked, Outcome
from moorage.rules.doctor.node_pools import check_node_pools
from moorage.rules.doctor.processes import check_version
from moorage.rules.doctor.reach import check_policies, namespaces_reached
from moorage.rules.doctor.templates import check_templates
from moorage.rules.doctor.unprotected import check_unprotected
from moorage_app.doctor.certificates import check_certificates
from moorage_app.doctor.probes import dry_run_a_pod, live_holder
from moorage_app.explain.reading import ClusterSnapshot
from moorage_app.install.render import NAME, containers
from moorage_app.scheduler_config import SCHEDULER_LEASE

_CLUSTER_ROLE = Kind(
    "rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", Resource, namespaced=False
)
_REINSTALL = "run `moorage install` again"


async def examine(client: Client, namespace: str, probe_namespace: str | None) -> Diagnosis:
    reading = await ClusterSnapshot.of(client, namespace, leaving_out=(POD, JOB, WORKLOAD))
    install = _Install(client, reading, probe_namespace)
    steps = {
        "crds": install.crds,
        "server": install.server,
        "webhook": install.webhook,
        "certificates": install.certificates,
        "scheduler": install.scheduler,
        "version": install.version,
        "pause": install.pause,
        "catalog": install.catalog,
        "policies": install.policies,
        "hpa": install.autoscalers,
        "autoscaler": install.node_pools,
    }
    checks = await asyncio.gather(*(_run(name, step) for name, step in steps.items()))
    return Diagnosis(healthy=not any(each.findings for each in checks), checks=tuple(checks))


async def _run(name: str, step: Callable[[], Awaitable[Outcome]]) -> Check:
    try:
        seen, findings = await step()
    except (NotChecked, ApiError) as error:
        if isinstance(error, ApiError) and error.status != 403:
            raise
        return Check(name=name, status="skipped", detail=str(error))
    findings = list(findings)
    found = tuple(each for each in findings if not isinstance(each, Caution))
    warnings = tuple(each for each in findings if isinstance(each, Caution))
    return Check(
        name=name,
        status="failed" if found else "ok",
        detail=seen,
        findings=found,
        warnings=warnings,
    )


class _Install:
    def __init__(
        self, client: Client, reading: ClusterSnapshot, probe_namespace: str | None
    ) -> None:
        self._client = client
        self._reading = reading
        self._snapshot = reading.snapshot
        self._world = reading.world()
        self._home = reading.snapshot.namespace
        self._probe_namespace = probe_namespace

    async def crds(self) -> Outcome:
        self._snapshot.require(CRD)
        roles = {each: Key("", f"{NAME}-{each}") for each in FEATURES}
        get = self._client.get_if_allowed
        with_roles = [feature for feature, key in roles.items() if await get(_CLUSTER_ROLE, key)]
        seen, findings = check_crds(self._snapshot.crds, with_roles)
        # The server has other permissions than the user, so its own failures count too.
        lease = Resource.model_validate(await get(LEASE, Key(self._home, LEASE_NAME)) or {})
        failures = json.loads(lease.annotations.get(LIST_FAILURES, "{}"))
        return Outcome(seen, [*findings, *check_lists(self._snapshot.list_failures | failures)])

    async def server(self) -> Outcome:
        leader = await live_holder(self._client, Key(self._home, LEASE_NAME))
        fix = self._look_at("server")
        if leader is None:
            problem = "no server is the leader, so nothing is admitted, evacuated or repaired"
            return Outcome("no leader", [Finding(problem=problem, fix=fix)])
        stored = await self._client.get_if_allowed(DEPLOYMENT, Key(self._home, NAME))
        deployment = Replicated.model_validate(stored) if stored else None
        if deployment and deployment.status.ready_replicas < deployment.spec.replicas:
            ready = f"{deployment.status.ready_replicas} of {deployment.spec.replicas}"
            problem = f"only {ready} replicas are Ready"
            return Outcome(f"{leader} leads", [Finding(problem=problem, fix=fix)])
        return Outcome(f"{leader} leads")

    async def webhook(self) -> Outcome:
        webhooks = await self._webhooks(MUTATING)
        missing = [] if webhooks else ["MutatingWebhookConfiguration moorage is missing or empty"]
        if await self._client.get(VALIDATING, CONFIGURATION_KEY) is None:
            missing.append("ValidatingWebhookConfiguration moorage is missing")
        if missing:
            findings = [Finding(problem=f"the {each}", fix=_REINSTALL) for each in missing]
            return Outcome("not registered", findings)
        reached = namespaces_reached(webhooks, self._snapshot.namespaces.values())
        namespace = self._probe_namespace or min(
            reached, key=lambda name: (name != "default", name), default="default"
        )
        return await dry_run_a_pod(self._client, namespace, self._look_at("server"))

    async def certificates(self) -> Outcome:
        webhooks = [*await self._webhooks(MUTATING), *await self._webhooks(VALIDATING)]
        if not webhooks:
            raise NotChecked("no webhook is registered")
        secret = await self._client.get_if_allowed(SECRET, Key(self._home, SECRET_NAME))
        leaf = secret.get("data", {}).get("tls.crt", "") if secret else None
        return check_certificates(webhooks, leaf, self._home, datetime.now(UTC))

    async def scheduler(self) -> Outcome:
        self._need_own_scheduler()
        if holder := await live_holder(self._client, Key(self._home, SCHEDULER_LEASE)):
            return Outcome(f"{holder} leads")
        problem = "Moorage's scheduler is not running, so covered pods stay Pending"
        return Outcome("no leader", [Finding(problem=problem, fix=self._look_at("scheduler"))])

    async def version(self) -> Outcome:
        self._need_own_scheduler()
        deployment = await self._client.get(DEPLOYMENT, Key(self._home, NAME))
        scheduler = containers(deployment).get("scheduler") if deployment else None
        if scheduler is None:
            raise NotChecked(f"no Deployment {self._home}/{NAME} names the scheduler's image")
        cluster = await self._client.call("GET", "/version")
        return check_version(scheduler["image"], cluster["gitVersion"])

    async def pause(self) -> Outcome:
        self._need_config_maps()
        if not self._snapshot.paused:
            return Outcome("not paused")
        problem = "Moorage is paused, so it steers no pod to spot and evacuates no node"
        return Outcome("paused", [Finding(problem=problem, fix="run `moorage resume`")])

    async def catalog(self) -> Outcome:
        self._need_spot()
        self._snapshot.require(NODE)
        self._need_config_maps()
        syncer = self._reading.syncer.catalog
        return check_catalog(
            self._world.state.facts.values(),
            imported_at=syncer.current.imported_at,
            problem=syncer.problem,
            now=self._world.now,
            catalog=syncer.current,
            default_frequency=self._world.state.default_frequency,
        )

    async def policies(self) -> Outcome:
        self._snapshot.require(SPOT_WORKLOAD, NAMESPACE)
        webhooks = await self._webhooks(MUTATING)
        reached = namespaces_reached(webhooks, self._snapshot.namespaces.values())
        unreadable = {
            (informer.kind.name, key): invalid.cause
            for informer in self._snapshot.informers
            for key, invalid in informer.invalid.items()
        }
        seen, findings = check_policies(
            self._world.policies, unreadable, reached if webhooks else None
        )
        subjects = await list_subjects(self._client, self._world.state)
        # A policy that may not be listed would seem to be missing.
        is_known = webhooks and not any(
            isinstance(each.kind, CustomKind) for each in self._snapshot.forbidden
        )
        mutated = (each for each in subjects if is_known and each.key.namespace in reached)
        findings = [*findings, *check_templates(self._world, mutated)]
        is_guarded = is_known and self._snapshot.serves(SPOT_WORKLOAD)
        warnings = check_unprotected(self._world.state, subjects if is_guarded else ())
        return Outcome(seen, [*findings, *warnings])

    async def autoscalers(self) -> Outcome:
        self._need_spot()
        self._snapshot.require(SPOT_WORKLOAD, DEPLOYMENT, STATEFUL_SET)
        stored = await self._client.list(AUTOSCALER)
        return check_autoscalers(self._world, list(map(Autoscaler.model_validate, stored)))

    async def node_pools(self) -> Outcome:
        self._need_spot()
        self._snapshot.require(SPOT_WORKLOAD, NODE, NODE_POOL)
        self._need_config_maps()
        return check_node_pools(self._world)

    async def _webhooks(self, kind: AnyKind) -> list[Json]:
        return list((await self._client.get(kind, CONFIGURATION_KEY) or {}).get("webhooks", ()))

    def _need_config_maps(self) -> None:
        if refusal := self._snapshot.forbidden.get(self._snapshot.config_maps.list_watch):
            raise NotChecked(refusal)

    def _need_spot(self) -> None:
        if not self._snapshot.serves(SPOT_WORKLOAD):
            raise NotChecked("the feature spot is not installed")

    def _need_own_scheduler(self) -> None:
        self._need_spot()
        if self._reading.settings.scheduler_name == "default-scheduler":
            raise NotChecked("the cluster's own scheduler calls the extender")

    def _look_at(self, container: str) -> str:
        kubectl = f"kubectl -n {self._home}"
        return f"see `{kubectl} get pods` and `{kubectl} logs deploy/{NAME} -c {container}`"
