"""Keeps the two webhook configurations: all of them by URL, only the caBundle by Service."""

import base64
import logging
from collections.abc import Callable, Sequence

from yarl import URL

from moorage.apis.admission import CONFIGURATION_KEY, MUTATING, VALIDATING, WebhookConfiguration
from moorage.apis.base import Json
from moorage.apis.custom_kinds import CUSTOM_KINDS
from moorage.cluster.cache import Cache
from moorage.cluster.client import Client
from moorage.cluster.informer import Informer
from moorage.errors import MoorageError
from webhooks.hooks.render import SERVICE_NAME, configurations, keep_narrowing

log = logging.getLogger(__name__)

# Gives the caBundle that a webhook should have, from the one it has.
BundleFor = Callable[[bytes], bytes]


class Registration:
    """`url` is claimed once. After that the registered address stands, so replicas never fight."""

    def __init__(self, client: Client, cache: Cache, *, url: str = "") -> None:
        self.informers = [
            cache.informer(kind, fields=f"metadata.name={CONFIGURATION_KEY.name}")
            for kind in (MUTATING, VALIDATING)
        ]
        self._client = client
        self._cache = cache
        self._url = url
        self._unclaimed = {MUTATING, VALIDATING} if url else set()

    @property
    def webhooks(self) -> list[Json]:
        return [webhook for informer in self.informers for webhook in _registered(informer)]

    @property
    def pending(self) -> bool:
        """Whether the registration by URL is yet to be seen in the cluster."""
        absent = any(CONFIGURATION_KEY not in informer for informer in self.informers)
        return bool(self._unclaimed) or (bool(self._url) and absent)

    @property
    def ca_bundles(self) -> set[bytes]:
        return {_ca_bundle(webhook) for webhook in self.webhooks}

    @property
    def hosts(self) -> set[str]:
        """The names that the API server may call us by."""
        hosts = {f"{SERVICE_NAME}.{self._cache.namespace}.svc", URL(self._url).raw_host}
        for webhook in self.webhooks:
            service, url = (webhook["clientConfig"].get(name) for name in ("service", "url"))
            hosts.add("{name}.{namespace}.svc".format(**service) if service else URL(url).raw_host)
        return set(filter(None, hosts))

    def refuse_to_displace_a_service(self) -> None:
        for webhook in self.webhooks:
            if self._url and (service := webhook["clientConfig"].get("service")):
                raise MoorageError(
                    f"the webhooks are registered to the Service {service['namespace']}/"
                    f"{service['name']}; pass --take-over to send them to {self._url} instead"
                )

    async def ensure(self, bundle_for: BundleFor) -> None:
        for position, informer in enumerate(self.informers):
            registered = _registered(informer)
            url = self._url_for(informer)
            if not url:
                wanted = _with_bundles(registered, registered, bundle_for)
                await self._update(informer, wanted)
                continue
            ours = [kind for kind in CUSTOM_KINDS if self._cache.owns(kind)]
            whole = configurations(ours, namespace=self._cache.namespace, url=url)[position]
            narrowed = keep_narrowing(whole["webhooks"], registered)
            wanted = _with_bundles(narrowed, registered, bundle_for)
            if CONFIGURATION_KEY not in informer:
                await self._client.create(informer.kind, whole | {"webhooks": wanted})
                log.info("registered the %s at %s", informer.kind.name, url)
            elif not await self._update(informer, wanted):
                # Only now has the watch shown it, so the API server has about heard of it too.
                self._unclaimed.discard(informer.kind)

    def _url_for(self, informer: Informer[WebhookConfiguration]) -> str:
        """Where its webhooks should point. Empty where that is not this replica's business."""
        if not self._url or informer.kind in self._unclaimed or not self.webhooks:
            return self._url
        registered_url = (_registered(informer) or self.webhooks)[0]["clientConfig"].get("url")
        return str(URL(registered_url).origin()) if registered_url else ""

    async def _update(self, informer: Informer[WebhookConfiguration], wanted: list[Json]) -> bool:
        if wanted == list(_registered(informer)):
            return False
        version = informer[CONFIGURATION_KEY].resource_version
        stored = await self._client.merge_patch(
            informer.kind, CONFIGURATION_KEY, {"webhooks": wanted}, if_version=version
        )
        log.info("updated the %s", informer.kind.name)
        return bool(stored["metadata"]["resourceVersion"] != version)


def _registered(informer: Informer[WebhookConfiguration]) -> Sequence[Json]:
    return informer[CONFIGURATION_KEY].webhooks if CONFIGURATION_KEY in informer else ()


def _ca_bundle(webhook: Json) -> bytes:
    return base64.b64decode(webhook["clientConfig"].get("caBundle", ""))


def _with_bundles(
    wanted: Sequence[Json], registered: Sequence[Json], bundle_for: BundleFor
) -> list[Json]:
    bundles = {webhook["name"]: _ca_bundle(webhook) for webhook in registered}
    of_a_new_webhook = next(iter(bundles.values()), b"")
    result = []
    for webhook in wanted:
        bundle = bundle_for(bundles.get(webhook["name"], of_a_new_webhook))
        trust = {"caBundle": base64.b64encode(bundle).decode()} if bundle else {}
        result.append(webhook | {"clientConfig": webhook["clientConfig"] | trust})
    return result
