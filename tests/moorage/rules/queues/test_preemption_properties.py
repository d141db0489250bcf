"""Random arrivals, finishes, preemptions and restarts, checked by plain arithmetic."""

import random
from collections import Counter

import pytest

from moorage.rules.queues.scheduler import QueueScheduler
from tests.queue_builders import InMemoryQueues, cluster_queue, flavor, preempting, workload

FLAVORS = ("a", "b")
RESOURCES = ("cpu", "memory")


class World:
    """One cohort. An evicted Workload holds its quota until `stop` says that its pods are gone."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.cluster = InMemoryQueues(*map(flavor, FLAVORS))
        self.queues, self.asks, self.serial = {}, {}, 0
        self.evictions = Counter()
        flavors = FLAVORS[: self.random.randint(1, 2)]
        for number in range(self.random.randint(2, 4)):
            self.define(f"q{number}", flavors)

    def define(self, name, flavors):
        pick, choose = self.random.randint, self.random.choice
        quotas = {
            r: {
                f: (least := pick(0, 6), None, choose([None, None, pick(0, least)]))
                for f in flavors
            }
            for r in RESOURCES
        }
        reclaim, within = (
            choose(["Never", "LowerPriority", "Any", "Any"]),
            choose(["Never", "LowerPriority"]),
        )
        fair = choose([{}, {"fairSharing": {"weight": pick(0, 3)}}])
        self.queues[name] = {"quotas": quotas, "reclaim": reclaim, "within": within}
        self.queues[name]["strict"] = strict = self.random.random() < 0.3
        more = preempting(reclaim, within) | fair
        self.cluster.put(cluster_queue(name, cohort="all", strict=strict, more=more, **quotas))

    def arrive(self):
        pick, self.serial = self.random.randint, self.serial + 1
        name, queue = f"w{self.serial}", self.random.choice(list(self.queues))
        self.asks[name] = {"cpu": pick(1, 4), "memory": pick(0, 3)}
        self.cluster.put(workload(name, queue=queue, priority=pick(0, 2), **self.asks[name]))

    def holding(self):
        workloads = self.cluster.view.workloads.values()
        return {w.name: w for w in workloads if w.spec.admission and not w.finished}

    def usage(self, name):
        given = self.cluster.get(name).spec.admission.of("main").flavors
        return Counter({(r, given[r]): size for r, size in self.asks[name].items() if size})

    def used(self, names):
        used = {queue: Counter() for queue in self.queues}
        for name in names:
            used[self.cluster.get(name).spec.queue_name].update(self.usage(name))
        return used

    def least(self, queue, fr):
        return self.queues[queue]["quotas"][fr[0]][fr[1]][0]

    def is_within_quota(self, used, frs):
        """What a queue does not lend is its alone, and the rest is one pool."""
        for fr in frs:
            pool = 0
            for queue, spec in self.queues.items():
                least, _, limit = spec["quotas"][fr[0]][fr[1]]
                pool += min(least - used[queue][fr], least if limit is None else limit)
            if pool < 0:
                return False
        return True

    def decide(self):
        """One look at the cohort. Returns whether anything came of it."""
        scheduler = self.cluster.sync()
        if not scheduler.cohorts_to_try:
            return False
        before, staying = dict(scheduler.preemptions), self.staying()
        assumed = scheduler.reserve(next(iter(scheduler.cohorts_to_try)))
        for key in scheduler.preemptions.keys() - before.keys():
            self.check_preemption(scheduler.preemptions[key], staying, before.values())
        if assumed:
            self.cluster.store(assumed)
            used = self.used(self.holding())
            assert self.is_within_quota(used, assumed.usage.amounts), "past the quota"
        return True

    def staying(self):
        chosen = self.cluster.victims()
        return {name for name, w in self.holding().items() if not (w.evicted or name in chosen)}

    def check_preemption(self, preemption, staying, earlier):
        queue, wanted = preemption.usage.queue, Counter(preemption.usage.amounts)
        victims = {each.key.name for each in preemption.victims}
        priority = self.cluster.get(preemption.entry.key.name).spec.priority

        def used_without(gone):
            used = self.used(staying - gone)
            for each in (*earlier, preemption):
                used[each.usage.queue].update(each.usage.amounts)
            return used

        def within_min(used):
            return all(used[queue][fr] <= self.least(queue, fr) for fr in wanted)

        after = used_without(victims)
        assert victims <= staying and self.is_within_quota(after, wanted), "frees too little"
        for name in victims:
            victim, spared = self.cluster.get(name).spec, used_without(victims - {name})
            is_needed = not self.is_within_quota(spared, wanted) or not within_min(spared)
            assert is_needed, "preempts more than is needed"
            policy = self.queues[queue]["within" if victim.queue_name == queue else "reclaim"]
            assert policy == "Any" or (policy == "LowerPriority" and victim.priority < priority)
            if victim.queue_name != queue:
                theirs = used_without(set())[victim.queue_name]
                assert within_min(after), "reclaims in order to borrow"
                assert any(theirs[fr] > self.least(victim.queue_name, fr) for fr in wanted)

    def mark(self):
        if victims := self.cluster.sync().victims and self.cluster.victims():
            self.evictions[name := self.random.choice(victims)] += 1
            self.cluster.evict(name)
        return bool(victims)

    def stop(self):
        if evicted := sorted(name for name, w in self.holding().items() if w.evicted):
            self.cluster.requeue(self.random.choice(evicted))
        return bool(evicted)

    def finish(self):
        if names := sorted(self.holding()):
            self.cluster.finish(self.random.choice(names))

    def restart(self):
        self.cluster.scheduler = QueueScheduler(self.cluster.view)

    def settle(self):
        for _ in range(2000):
            steps = self.random.sample([self.decide, self.mark, self.stop], 3)
            if not any(step() for step in steps):
                break
        else:
            raise AssertionError("it loops")
        assert not self.cluster.scheduler.preemptions
        for name in self.waiting_within_min():
            queue = self.cluster.get(name).spec.queue_name
            assert self.queues[queue]["reclaim"] != "Any", f"{name} is starved"

    def waiting_within_min(self):
        used = self.used(self.holding())
        workloads = self.cluster.view.workloads.values()
        for queue, spec in self.queues.items():
            own = [w for w in workloads if w.spec.queue_name == queue and not w.spec.admission]
            own.sort(key=lambda w: (-w.spec.priority, int(w.name[1:])))
            for each in own[:1] if spec["strict"] else own:
                asks = self.asks[each.name].items()
                if any(
                    all(used[queue][r, f] + n <= self.least(queue, (r, f)) for r, n in asks if n)
                    for f in spec["quotas"]["cpu"]
                ):
                    yield each.name

    def run(self, steps):
        for step in self.random.choices(list(steps), list(steps.values()), k=150):
            step()
        self.settle()


@pytest.mark.parametrize("seeds", [range(20), range(20, 40)], ids=str)
def test_quota_holds_no_owner_starves_no_victim_is_needless_and_it_comes_to_rest(seeds):
    evictions = 0
    for seed in seeds:
        world = World(seed)
        world.run(
            {world.arrive: 5, world.decide: 12, world.mark: 3, world.stop: 2, world.finish: 1.5}
            | {world.restart: 0.5, world.settle: 0.5}
        )
        evictions += world.evictions.total()
    assert evictions > 25, "too few were preempted"


@pytest.mark.parametrize("seed", range(15))
def test_without_preemption_an_owner_is_admitted_once_the_borrowers_of_the_time_have_finished(seed):
    world = World(seed)
    for name, spec in world.queues.items():
        spec.update(reclaim="Never", within="Never")
        world.cluster.put(
            cluster_queue(name, cohort="all", strict=spec["strict"], **spec["quotas"])
        )
    world.run({world.arrive: 1, world.decide: 3, world.finish: 0.2})
    owner = next(world.waiting_within_min(), None)
    for name in list(world.holding()) if owner else ():
        world.cluster.finish(name)
        for _ in range(3):
            world.arrive()
        world.settle()
        if owner not in world.waiting_within_min():
            return
    assert owner is None, "later borrowers went first"
