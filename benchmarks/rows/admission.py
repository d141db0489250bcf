"""Pod admissions a second over TLS, beside OPA and kopf making the same mutation."""

import random
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

from benchmarks import objects, scenario
from benchmarks.answers import patched_pod
from benchmarks.load import Endpoint
from benchmarks.meter import Meter
from benchmarks.peers.servers import Webhook, start_kopf, start_opa
from benchmarks.results import (
    MOORAGE,
    Options,
    Reading,
    Result,
    Target,
    WrongAnswer,
    percentile,
    require,
)
from benchmarks.stage import Stage, api_calls, following
from moorage.apis import labels as label
from moorage.apis.base import Json, Key
from moorage.apis.flavor import RESOURCE_FLAVOR, ResourceFlavor
from moorage_app.sandbox.replica import Replica
from webhooks.pods import ROUTE

_RATE, _P99, _CPU = "Admissions a second", "p99, ms", "Server CPU an admission, µs"
_OPA, _KOPF = "OPA", "kopf"
_POLICIES = 50
_SELECTING = f"{MOORAGE}, {_POLICIES} SpotPolicies"
_CONNECTIONS = 16
_FLAVORS = 8
_WARM_UP = 500


def measure(options: Options) -> Result:
    result = Result()
    pods = 1000 if options.quick else 10_000
    with Stage() as stage, Stage() as other:
        traffic, selected = _Traffic(stage, pods), _Traffic(other, pods, spot_policies=_POLICIES)
        with following(stage) as replica, following(other) as selecting:
            contenders = {
                MOORAGE: (traffic, _webhook_of(replica, stage)),
                _SELECTING: (selected, _webhook_of(selecting, other)),
                _OPA: (traffic, start_opa(stage, traffic.tables)),
                _KOPF: (traffic, start_kopf(stage, traffic.tables)),
            }
            for own, webhook in contenders.values():
                webhook.process.wait_until(partial(own.warm_up, webhook))
            before = api_calls(replica) + api_calls(selecting)
            trials = {name: partial(own.run, each) for name, (own, each) in contenders.items()}
            result.interleave(trials, options.rounds)
            made = api_calls(replica) + api_calls(selecting) - before
    result.targets += [
        Target("Rate against OPA", result.ratio(_RATE, _OPA), at_least=0.8),
        Target("Rate against kopf", result.ratio(_RATE, _KOPF), at_least=4),
        Target("p99 against OPA", result.ratio(_P99, _OPA), at_most=1),
        Target(
            f"Rate with {_POLICIES} SpotPolicies against that with a SpotWorkload",
            result.ratio(_RATE, MOORAGE, _SELECTING),
            at_least=0.9,
        ),
        Target("API calls made by the admissions", made, at_most=0),
    ]
    return result


def _webhook_of(replica: Replica, stage: Stage) -> Webhook:
    endpoint = Endpoint(replica.webhook_port, stage.certificates / "ca.crt")
    return Webhook(replica.server, endpoint, ROUTE)


class _Traffic:
    """Half of the pods belong to one of 20 components, and half name one of 8 flavors."""

    def __init__(self, stage: Stage, pods: int, spot_policies: int = 0) -> None:
        self._pods = pods
        self._dice = random.Random(6)
        self._services = [replace(s, one_a_node=False) for s in scenario.made_up_services(pods)]
        self._shop = scenario.Shop(
            stage, self._services, spot_policies=list(map(_spot_policy, range(spot_policies)))
        )
        self._flavors = [f"flavor-{number}" for number in range(_FLAVORS)]
        flavors = map(ResourceFlavor.model_validate, stage.create(map(_flavor, self._flavors)))
        self._shop.policies.flavors = {each.key: each for each in flavors}
        # The peers are handed what Moorage has to work out, and only look it up.
        components = zip(self._services, self._shop.new_pods(self._services), strict=True)
        self.tables: Json = {
            "flavors": {name: self._additions(self._flavored(name)) for name in self._flavors},
            "components": {scenario.NAMESPACE: {s.name: self._additions(p) for s, p in components}},
        }
        self._check_tables()
        self._stored = self._with_defaults(stage)

    def warm_up(self, webhook: Webhook) -> bool:
        """Whether it answers. kopf listens a moment before it knows what a pod is."""
        with suppress(WrongAnswer):
            webhook.endpoint.send(map(webhook.request, islice(self._reviews(), _WARM_UP)))
            return True
        return False

    def run(self, webhook: Webhook) -> Reading:
        reviews = list(islice(self._reviews(), self._pods))
        requests = list(map(webhook.request, reviews))
        meter = Meter({"server": webhook.process})
        replies = webhook.endpoint.send(requests, _CONNECTIONS)
        spent = meter.spent_on(len(replies))
        for review, reply in zip(reviews, replies, strict=True):
            got = patched_pod(review, reply.body)
            right = objects.admitted(review["request"]["object"], self._shop.policies)
            require(got == right, f"{webhook.process.name} made {got}, and not {right}")
        return {
            _RATE: spent.rate,
            _P99: percentile([reply.seconds for reply in replies], 99) * 1000,
            _CPU: spent.cpu_ms["server"] * 1000,
        }

    def _check_tables(self) -> None:
        """They come from Moorage's own rules, so all three could agree on doing nothing."""
        for name, added in self.tables["flavors"].items():
            wanted = _flavor(name)["labels"]
            require(added["nodeSelector"] == wanted, f"{name} gives {added}")
        for name, added in self.tables["components"][scenario.NAMESPACE].items():
            tolerated = {each["key"] for each in added["tolerations"]}
            require(scenario.CAPACITY_TYPE in tolerated, f"{name} gives {added}")
            claimed = added["labels"].get(label.COMPONENT) or added["labels"].get(label.SPOT_POLICY)
            require((claimed, added.get("schedulerName")) == (name, "moorage"), f"{name}: {added}")

    def _with_defaults(self, stage: Stage) -> list[Json]:
        """With the defaults and the managedFields that the API server adds before it calls."""
        pods = self._shop.new_pods(self._services)
        pods += map(self._flavored, islice(cycle(self._flavors), len(pods)))
        return [stage.kube.create(pod, dry_run=True) for pod in pods]

    def _reviews(self) -> Iterator[Json]:
        while True:
            pod = objects.copy_of(self._dice.choice(self._stored))
            uid = str(uuid.UUID(int=self._dice.getrandbits(128)))
            pod["metadata"]["name"] = f"pod-{uid}"
            pod["metadata"]["labels"]["build"] = uid
            container = pod["spec"]["containers"][0]
            container["resources"]["requests"] = objects.varied_requests(self._dice)
            yield objects.review_of(pod, uid)

    def _flavored(self, flavor: str) -> Json:
        (pod,) = self._shop.new_pods(self._services[:1])
        pod["metadata"]["labels"][label.FLAVOR] = flavor
        pod["metadata"]["ownerReferences"][0] |= {"apiVersion": "batch/v1", "kind": "Job"}
        return pod

    def _additions(self, pod: Json) -> Json:
        after = objects.admitted(objects.copy_of(pod), self._shop.policies)
        spec, own_spec = after["spec"], pod["spec"]
        additions = {
            "labels": dict(after["metadata"]["labels"].items() - pod["metadata"]["labels"].items()),
            "annotations": after["metadata"]["annotations"],
            "nodeSelector": spec.get("nodeSelector", {}),
            "tolerations": spec["tolerations"][len(own_spec["tolerations"]) :],
        }
        if spec["schedulerName"] != own_spec["schedulerName"]:
            additions["schedulerName"] = spec["schedulerName"]
        return additions


def _spot_policy(number: int) -> Json:
    """Each selects every namespace, and one service. Those that match a pod are tried last."""
    name = f"service-{number}"
    return objects.spot_policy(name, priority=number, selector={"matchLabels": {"app": name}})


def _flavor(name: str) -> Json:
    labels = {"example.com/machine": name, "kubernetes.io/arch": "amd64"}
    return RESOURCE_FLAVOR.stub(Key("", name)) | {"labels": labels}
