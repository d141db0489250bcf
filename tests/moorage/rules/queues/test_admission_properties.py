"""Random queues, cohorts, arrivals, finishes and failed writes, checked by plain arithmetic."""

import random
from collections import Counter
from itertools import product

import pytest

from moorage.rules.queues.scheduler import QueueScheduler
from tests.queue_builders import GPU, InMemoryQueues, cluster_queue, flavor, pod_set, workload

GROUPS = {("cpu", "memory"): ["a", "b"], (GPU,): ["x", "y"]}
# Flavor x is on a's nodes, so it cannot go with b.
POOLS = {"a": "a", "b": "b", "x": "a", "y": None}


class World:
    """A brute-force model of quota and order, which shares no code with the scheduler."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        flavors = (flavor(name, **({"pool": pool} if pool else {})) for name, pool in POOLS.items())
        self.cluster = InMemoryQueues(*flavors)
        self.queues, self.pending, self.holding, self.in_flight = {}, {}, {}, []
        self.serial = self.admissions = 0
        for number in range(self.random.randint(1, 4)):
            self.define(f"q{number}", strict=self.random.random() < 0.4)

    def define(self, name, strict):
        pick, quotas = self.random.randint, {}
        for resources, flavors in GROUPS.items():
            order = self.random.sample(flavors, pick(1, 2))
            for resource in resources:
                bounds = ((least := pick(0, 6), least + pick(0, 4))[: pick(1, 2)] for _ in order)
                quotas[resource] = dict(zip(order, bounds, strict=True))
        cohort = self.random.choice(["", "one", "one", "two"])
        self.queues[name] = {"quotas": quotas, "cohort": cohort or name, "strict": strict}
        self.cluster.put(cluster_queue(name, cohort=cohort, strict=strict, **quotas))

    def arrive(self):
        pick, self.serial = self.random.randint, self.serial + 1
        name, queue, priority = f"w{self.serial}", self.random.choice(list(self.queues)), pick(0, 2)
        sets, bodies = [], []
        for number in range(pick(1, 2)):
            count, cpu, memory, gpu = pick(1, 2), pick(0, 2), pick(0, 2), pick(0, 1)
            pool = self.random.choice([None, None, None, "a", "b"])
            selector = {"nodeSelector": {"pool": pool}} if pool else {}
            bodies.append(
                pod_set(f"s{number}", count=count, cpu=cpu, memory=memory, gpu=gpu, **selector)
            )
            sets.append(({"cpu": cpu * count, "memory": memory * count, GPU: gpu * count}, pool))
        self.pending[name] = {"queue": queue, "rank": (-priority, self.serial), "sets": sets}
        self.cluster.put(workload(name, queue=queue, priority=priority, sets=bodies))

    def finish(self):
        writing = {each.workload.name for each, _ in self.in_flight}
        if done := sorted(self.holding.keys() - writing):
            name = self.random.choice(done)
            del self.holding[name]
            self.cluster.finish(name)

    def redefine(self):
        name = self.random.choice(list(self.queues))
        self.define(name, self.queues[name]["strict"])

    def complete_write(self):
        """Complete one write in flight: it is stored, refused, or loses a conflict."""
        if not self.in_flight:
            return
        assumed, was = self.in_flight.pop(self.random.randrange(len(self.in_flight)))
        name, fate = assumed.workload.name, self.random.random()
        if fate < 0.8:
            self.cluster.store(assumed)
            return
        self.cluster.scheduler.forget(assumed) if fate < 0.9 else self.cluster.edit(name)
        del self.holding[name]
        self.pending[name] = was

    def restart(self):
        while self.in_flight:
            self.complete_write()
        self.cluster.scheduler = QueueScheduler(self.cluster.view)

    def decide(self):
        assumed = self.cluster.reserve()
        if assumed is None:
            return False
        name, queue = assumed.workload.name, assumed.usage.queue
        heads = self.heads(queue)
        assert heads[queue][0] == name, "out of order"
        assert heads[queue][1] == dict(assumed.usage.amounts), "not the first flavors"
        assert queue == min(heads, key=lambda q: self.turn(q, *heads[q])), "out of turn"
        self.holding[name] = (queue, heads[queue][1])
        self.in_flight.append((assumed, self.pending.pop(name)))
        for fr in assumed.usage.amounts:
            assert self.within_quota(queue, fr, 0)
        self.admissions += 1
        return True

    def cohort_of(self, queue):
        return [
            q for q, each in self.queues.items() if each["cohort"] == self.queues[queue]["cohort"]
        ]

    def bounds(self, queue, fr):
        return self.queues[queue]["quotas"][fr[0]].get(fr[1], (0,))

    def used(self, queues, fr):
        return sum(taken.get(fr, 0) for queue, taken in self.holding.values() if queue in queues)

    def within_quota(self, queue, fr, more):
        members = self.cohort_of(queue)
        total = sum(self.bounds(member, fr)[0] for member in members)
        under_max = all(self.used([queue], fr) + more <= m for m in self.bounds(queue, fr)[1:])
        return under_max and self.used(members, fr) + more <= total

    def turn(self, queue, name, taken):
        borrows = any(
            self.used([queue], s) + n > self.bounds(queue, s)[0] for s, n in taken.items()
        )
        return borrows, self.pending[name]["rank"][1]

    def heads(self, queue):
        """If all would borrow, none may borrow what another waits for within its min."""
        members = self.cohort_of(queue)
        heads = {q: head for q in members if (head := self.head(q, self.within_quota))}
        if not all(self.turn(q, *head)[0] for q, head in heads.items()):
            return heads
        claims = {q: (self.head(q, self.within_min) or (None, {}))[1] for q in members}

        def unclaimed(q, fr, more):
            is_claimed = any(fr in claims[other] for other in members if other != q)
            return self.within_quota(q, fr, more) and (
                not is_claimed or self.within_min(q, fr, more)
            )

        return {q: head for q in heads if (head := self.head(q, unclaimed))}

    def within_min(self, queue, fr, more):
        return self.used([queue], fr) + more <= self.bounds(queue, fr)[0]

    def head(self, queue, allows):
        order = sorted((w["rank"], name) for name, w in self.pending.items() if w["queue"] == queue)
        for _, name in order[:1] if self.queues[queue]["strict"] else order:
            if (taken := self.fit(queue, self.pending[name]["sets"], allows)) is not None:
                return name, taken
        return None

    def fit(self, queue, sets, allows):
        taken = Counter()
        for asks, pool in sets:
            groups = [resources for resources in GROUPS if any(asks[r] for r in resources)]
            for names in product(*(self.queues[queue]["quotas"][each[0]] for each in groups)):
                pairs = zip(groups, names, strict=True)
                wanted = {(r, name): asks[r] for each, name in pairs for r in each if asks[r]}
                agree = len({pool, *map(POOLS.get, names)} - {None}) < 2
                if agree and all(allows(queue, fr, taken[fr] + n) for fr, n in wanted.items()):
                    taken.update(wanted)
                    break
            else:
                return None
        return dict(taken)

    def admit_all(self):
        while self.decide() or self.in_flight:
            self.complete_write()
        assert not any(map(self.heads, self.queues)), "something admissible was left waiting"


@pytest.mark.parametrize("seeds", [range(n, n + 20) for n in range(0, 100, 20)], ids=str)
def test_quota_and_order_hold_and_nothing_admissible_waits(seeds):
    admissions = left_waiting = 0
    for seed in seeds:
        world = World(seed)
        steps = {
            world.arrive: 6,
            world.decide: 6,
            world.complete_write: 3,
            world.finish: 3,
            world.admit_all: 2,
            world.redefine: 0.5,
            world.restart: 0.3,
        }
        for step in world.random.choices(list(steps), list(steps.values()), k=120):
            step()
        world.admit_all()
        admissions += world.admissions
        left_waiting += len(world.pending)
    assert min(admissions, left_waiting) > 100, "too few were admitted, or too few waited"
