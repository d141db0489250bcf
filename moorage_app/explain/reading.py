"""The cluster as the server would see it, read once."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import cast

from moorage.apis.base import Json, Key, key_of
from moorage.apis.core import CONFIG_MAP, NAMESPACE
from moorage.apis.labels import NAMESPACE_NAME
from moorage.cluster.client import AnyKind, Client
from moorage.cluster.errors import ApiError
from moorage.cluster.listed_cache import ListedCache
from moorage.cluster.policy_syncer import PolicySyncer
from moorage.cluster.queues import QueueCache
from moorage.errors import MoorageError
from moorage.rules.catalog.stored import HEAD
from moorage.rules.explain.world import World
from moorage_app.explain.manifests import Manifests
from moorage_app.install.existing import check_namespace
from moorage_app.published_settings import read_settings
from moorage_app.settings import Settings
from moorage_app.views import sync_state


class ClusterSnapshot:
    """Runs the server's own syncers over one list of each kind, instead of over its watches."""

    def __init__(self, snapshot: ListedCache, settings: Settings, settings_gap: str) -> None:
        self.snapshot = snapshot
        self.settings = settings
        self.syncer = sync_state(snapshot, settings)
        self.policies = PolicySyncer(
            snapshot, self.syncer.state, scheduler_name=settings.scheduler_name
        ).policies
        self.queues = QueueCache(snapshot, self.policies)
        self._settings_gap = settings_gap

    @classmethod
    async def of(
        cls,
        client: Client,
        namespace: str,
        *,
        leaving_out: Collection[AnyKind] = (),
        as_if_installed: bool = False,
    ) -> "ClusterSnapshot":
        try:
            await check_namespace(client, namespace)
        except ApiError:
            raise
        except MoorageError as error:
            raise MoorageError(f"{error}, and the pods' namespace with -n") from None
        gap = f"no server has published its settings in {namespace}, so the defaults are used"
        try:
            settings = await read_settings(client, namespace)
        except ApiError as error:
            if error.status != 403:
                raise
            settings, gap = None, "may not read the server's settings, so the defaults are used"
        snapshot = ListedCache(client, namespace, as_if_installed=as_if_installed)
        reading = cls(snapshot, settings or Settings(namespace=namespace), "" if settings else gap)
        await snapshot.read(leaving_out=leaving_out)
        return reading

    @classmethod
    def empty(cls, namespace: str) -> "ClusterSnapshot":
        """Return a snapshot of no cluster, for manifests to be laid over."""
        # Only `read` uses the client.
        snapshot = ListedCache(cast(Client, None), namespace, as_if_installed=True)
        return cls(snapshot, Settings(namespace=namespace), "")

    def lay_over(self, manifests: Manifests, more: Sequence[Json] = ()) -> list[Json]:
        """Store objects as if they were applied. Return those that nothing here reads."""
        manifests.keep_replicas_of(self.syncer.state.controllers)
        left = self.snapshot.lay_over([*manifests.objects.values(), *more])
        names = {key_of(each).namespace for each in more}
        names.update(each.key.namespace for each in manifests.subjects.values())
        names.update(
            key.name if k == NAMESPACE.name else key.namespace for k, key in manifests.objects
        )
        self.snapshot.lay_over(list(self._namespaces_as_stored(names - {""})))
        problem = self.syncer.catalog.problem
        if problem and (CONFIG_MAP.name, Key(self.snapshot.namespace, HEAD)) in manifests.objects:
            raise MoorageError(problem)
        return left

    def _namespaces_as_stored(self, names: Collection[str]) -> Iterator[Json]:
        """Yield the new namespaces, with the label that the API server gives to each."""
        for name in names:
            known, body = (
                self.syncer.state.namespaces.get(Key("", name)),
                NAMESPACE.stub(Key("", name)),
            )
            if known is None or NAMESPACE_NAME not in known.labels:
                body["metadata"]["labels"] = {
                    **(known.labels if known else {}),
                    NAMESPACE_NAME: name,
                }
                yield body

    def world(self) -> World:
        now, queues = datetime.now(UTC), self.queues.view
        return World(policies=self.policies, now=now, queues=queues)

    def gaps(self) -> Iterator[str]:
        """Yield what could not be read, and what is assumed in its place."""
        if self._settings_gap:
            yield self._settings_gap
        unread = sorted(
            {
                f"{each.kind.plural} in {each.namespace}" if each.namespace else each.kind.plural
                for each in self.snapshot.forbidden
            }
        )
        if unread:
            yield f"may not list {', '.join(unread)}, so the answer takes no account of them"
        if problem := self.syncer.catalog.problem:
            yield f"the catalog is left out, as it cannot be read: {problem}"
        for informer in self.snapshot.informers:
            for key, invalid in informer.invalid.items():
                yield f"{informer.kind.name} {key} cannot be read: {invalid.cause}"
