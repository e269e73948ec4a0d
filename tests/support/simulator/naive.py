"""The simulator's rules in the plainest Python: every node is scored anew for every pod.

It shares no code with the engine but the input types and the seeding of the random stream, which has check values.
"""

import functools
import math
import statistics
from collections import Counter
from dataclasses import dataclass, field

from nightrig.simulator import Node, Pod, Settings
from nightrig.simulator.engine import rng


class Stream:
    def __init__(self, seed):
        self.words = rng.seeded(seed)[:607].tolist()

    def raw(self):
        self.words.append((self.words[-607] + self.words[-273]) % 2**64)
        return self.words[-1] % 2**63

    def below(self, n):
        while (u := self.raw() >> 32) >= 2**31 - 2**31 % n:
            pass
        return u % n

    def scaled(self, n):
        while (u := (self.raw() >> 31) * n) % 2**32 < 2**32 % n:
            pass
        return u >> 32


@dataclass
class Host:
    node: Node
    g: list[int]
    pods: list[Pod] = field(default_factory=list)
    cf: int = 0

    def add(self, pod, devices, sign=1):
        self.pods.append(pod) if sign > 0 else self.pods.remove(pod)
        self.cf -= sign * pod.cpu_milli
        self.g = minus(self.g, devices, sign * pod.gpu_milli)

    def idle(self):
        return [i for i, free in enumerate(self.g) if free == 1000]

    def fits(self, pod):
        roomy = [i for i in pod.gpu_index or range(len(self.g)) if i < len(self.g) and self.g[i] >= pod.gpu_milli]
        return (
            self.cf >= pod.cpu_milli
            and len(roomy) >= pod.num_gpu
            and accessible(pod.gpu_spec, self.node.model)
            and sum(other.memory_mib for other in self.pods) + pod.memory_mib <= self.node.memory_mib
            and len(self.pods) < self.node.max_pods
            and all(self.node.all_labels.get(key) == value for key, value in pod.node_selector)
            and pod.node_name in ("", self.node.name)
        )

    def accepts(self, pod):
        return (
            accessible(pod.gpu_spec, self.node.model)
            and all(self.node.all_labels.get(key) == value for key, value in pod.node_selector)
            and pod.node_name in ("", self.node.name)
        )

    def lacks(self, pod):
        roomy = [i for i in pod.gpu_index or range(len(self.g)) if i < len(self.g) and self.g[i] >= pod.gpu_milli]
        short = {
            "GPUs": len(roomy) < pod.num_gpu,
            "CPU": self.cf < pod.cpu_milli,
            "memory": sum(other.memory_mib for other in self.pods) + pod.memory_mib > self.node.memory_mib,
            "limit": len(self.pods) >= self.node.max_pods,
        }
        return {name for name in short if short[name]}


def minus(g, devices, milli):
    return [free - milli * (i in devices) for i, free in enumerate(g)]


def accessible(spec, model):
    return not spec or model in spec.split("|")


def demand(pod):
    return pod.num_gpu * pod.gpu_milli


def is_shared(pod):
    return 0 < pod.gpu_milli < 1000


def typical_pods(pods, settings):
    weights = Counter()
    for pod in pods:
        if pod.num_gpu or settings.typical_cpu_pods:
            whole = pod.gpu_milli == 1000 and settings.gpu_weight > 0
            shape = (pod.scored_cpu, pod.gpu_milli, pod.num_gpu, pod.gpu_spec)
            weights[shape] += 1 + pod.num_gpu * settings.gpu_weight if whole else 1
    left = sorted(weights, key=lambda shape: (weights[shape], shape), reverse=True)
    total, taken = sum(weights.values()), []
    step = settings.increase_step if settings.increase_step > 0 else 10
    threshold = settings.popularity_threshold if settings.popularity_threshold > 0 else 60
    while left and sum(weights[shape] for shape in taken) < threshold * total / 100:
        taken, left = taken + left[:step], left[step:]
    covered = sum(weights[shape] for shape in taken)
    return [
        (*shape, (weights[shape] / total) / (covered / total) if left else weights[shape] / total) for shape in taken
    ]


def fragmentation(cf, g, model, typical):
    q1 = q2 = q4 = xl = xr = no_access = 0.0
    total = sum(g)
    for c, m, k, spec, f in typical:
        gpu_ok = sum(free >= m for free in g) >= k
        if m == 0 and cf >= c:
            xl += f * total
        elif m == 0:
            xr += f * total
        elif not accessible(spec, model):
            no_access += f * total
        elif gpu_ok and cf >= c:
            q2 += f * sum(free for free in g if free < m)
        elif gpu_ok:
            q4 += f * total
        elif cf >= c:
            q2 += f * total
        else:
            q1 += f * total
    return q1 + q2 + q4 + xl + xr + no_access


def trials(host, pod):
    if is_shared(pod):
        return [[i] for i, free in enumerate(host.g) if free >= pod.gpu_milli]
    return [host.idle()[: pod.num_gpu]]


def fgd(host, pod, run):
    before = fragmentation(host.cf, host.g, host.node.model, run.typical)
    scored = []
    for devices in trials(host, pod):
        g = minus(host.g, devices, pod.gpu_milli)
        after = fragmentation(host.cf - pod.scored_cpu, g, host.node.model, run.typical)
        scored.append((int(1 / (1 + math.exp(-((before - after) / 1000))) * 100), devices))
    return max(scored, key=lambda pair: pair[0])


def dot_product(host, pod, run):
    c, d, total, method = pod.scored_cpu, demand(pod), sum(host.g), run.settings.dim_ext
    partial = [(free, [i]) for i, free in enumerate(host.g) if free < 1000]
    slots = [*partial, (1000 * len(host.idle()), host.idle()[: pod.num_gpu])]
    if method == "merge":
        slots = [(total, None)]
    elif method == "extend":
        slots = [slot for slot in slots if slot[0] > 0]
    elif method == "divide" and total == 0:
        slots = []
    scales = {"max": (128000, 8000), "node": (host.node.cpu_milli, 1000 * host.node.gpu), "pod": (c, d)}
    cpu_scale, gpu_scale = scales[run.settings.norm]
    scored = []
    for y, devices in slots:
        if y >= d:
            x = (host.cf * y) / total if method == "divide" else host.cf
            t = (x / cpu_scale) * (c / cpu_scale) if cpu_scale else 0
            t += (y / gpu_scale) * (d / gpu_scale) if gpu_scale else 0
            t /= 1 + len(slots) if method == "extend" else 2
            scored.append((1 - (math.tanh(t / 10) if run.settings.norm == "pod" else t), devices))
    merit, devices = max(scored, key=lambda pair: pair[0], default=(0, None))
    return int(100 * merit), devices


def best_fit(host, pod, run):
    return int((1 - ((host.cf - pod.scored_cpu) / 128000 * 0.5 + (sum(host.g) - demand(pod)) / 8000 * 0.5)) * 100), None


def packing(host, pod, run):
    if pod.num_gpu == 0:
        return 0, None
    if len(host.idle()) == len(host.g):
        return 33 - len(host.g), None
    tightest = min(free for free in host.g if free >= pod.gpu_milli)
    return (50 - pod.num_gpu if tightest == 1000 else 100 - tightest // 100), None


def clustering(host, pod, run):
    def kind(any_pod):
        return "shared" if is_shared(any_pod) else any_pod.num_gpu

    if pod.num_gpu == 0:
        return 0, None
    kinds = {kind(other) for other in host.pods if other.num_gpu}
    base = 75 if kinds == {kind(pod)} else 50 if kind(pod) in kinds else 0 if kinds else 25
    return base + 25 * (8000 - sum(host.g)) // 8000, None


@functools.cache
def gap(free, shared):
    """LeastWaste's waste and need of a gap. `shared` has the size, share and worth of CPU of each shared shape."""
    fitting = [(share, cpu, *gap(free - size, shared)) for size, share, cpu in shared if size <= free]
    if not fitting:
        return free, 0
    filled = 1 - math.exp(-sum(share for share, *_ in fitting) / 0.043)
    chances = [share * math.exp(-waste / 30) for share, _, waste, _ in fitting]
    waste = statistics.fmean([waste for _, _, waste, _ in fitting], chances)
    need = statistics.fmean([cpu + need for _, cpu, _, need in fitting], chances)
    return (1 - filled) * free + filled * waste, filled * need


def least_waste(host, pod, run):
    typical = [shape for shape in run.typical if shape[2]]
    count, gpu = sum(f for *_, f in typical), sum(f * k * m for _, m, k, _, f in typical)
    cpu = sum(f * c for c, *_, f in typical)
    rate = gpu / cpu if cpu else 0
    sharing = sum(f for _, m, _, _, f in typical if m < 1000)
    shared = tuple((m, f / sharing, c * rate) for c, m, _, _, f in typical if m < 1000)
    for free in range(0, 1000, 50):  # Keeps the recursion shallow.
        gap(free, shared)

    def waste(cf, g):
        total = need = 0
        for free in g:
            wasted, needed = gap(free, shared)
            total += wasted + (40 * free / 1000 * (1 - free / 1000) + 60 * (free / 1000) ** 4) * (free < 1000)
            need += (needed + free - wasted) / 2 if free < 1000 else 1000
        short, idle = need + 116 - 0.77 * cf * rate, g.count(1000)
        total += 0.43 * (short + math.hypot(short, 374)) / 2 * min(1, need / 200) * (rate > 0)
        for c, m, k, _, f in typical:
            if k == 1:
                total += 0.56 * f / count * (c > cf) * min(need, 1000)
            else:
                total += 0.17 * f * k * m / gpu * 1000 * (idle if c > cf else idle % k)
        return total + (not is_shared(pod)) * (len(host.idle()) - idle) * gap(1000, shared)[0]

    gpus = sum(other.node.gpu for other in run.hosts)
    scarcity = 0
    for _, m, k, spec, f in typical:
        reach = sum(other.node.gpu for other in run.hosts if accessible(spec, other.node.model))
        if 0 < reach < gpus and accessible(spec, host.node.model):
            scarcity += f * k * m / gpu * gpus / reach
    cost = 0.43 * min(1, scarcity) * demand(pod) + (0.00215 * sum(host.g) if pod.num_gpu else 0.0088 * host.cf * rate)
    cost += 14 * (len(host.g) - 1) * (len(host.idle()) == len(host.g) > 2)
    wastes = [
        (round(waste(host.cf - pod.scored_cpu, minus(host.g, devices, pod.gpu_milli)), 7), devices)
        for devices in trials(host, pod)
    ]
    after, devices = min(wastes)
    return 50 + math.floor((waste(host.cf, host.g) - after - cost) / 10.5 + 0.5), devices


def percent_used(host, pod, resource, free):
    pods = [*host.pods, pod]
    capacity, used = {
        "cpu": (host.node.cpu_milli, sum(each.scored_cpu or 100 for each in pods)),
        "memory": (
            host.node.memory_mib,
            sum(each.memory_mib + 200 * each.containers_without_cpu or 200 for each in pods),
        ),
        "gpu": (1000 * host.node.gpu, sum(map(demand, pods))),
    }[resource]
    return int(100 * (max(0, capacity - used) if free else min(used, capacity)) // capacity)


def least_allocated(host, pod, run):
    return (percent_used(host, pod, "cpu", True) + percent_used(host, pod, "memory", True)) // 2, None


def most_allocated(host, pod, run):
    counted = ["cpu", "memory"] + ["gpu"] * 3 * bool(pod.num_gpu)
    return sum(percent_used(host, pod, resource, False) for resource in counted) // len(counted), None


SCORES = {
    "LeastAllocated": least_allocated,
    "MostAllocated": most_allocated,
    "FGD": fgd,
    "LeastWaste": least_waste,
    "DotProd": dot_product,
    "BestFit": best_fit,
    "GpuPacking": packing,
    "GpuClustering": clustering,
}


class Run:
    """`placed` maps a pod's name to its host and devices; `reports` has arrived, used and fragmented milli-GPU."""

    def __init__(self, nodes: list[Node], pods: list[Pod], settings: Settings):
        self.settings, self.stream = settings, Stream(settings.seed)
        self.placed, self.failed, self.evicted, self.reports = {}, [], [], []
        self.lacking = {}
        pods = sorted(pods, key=lambda pod: pod.name)
        self.typical = typical_pods(pods, settings)
        self.stream.raw()
        self.queue = self.tuned(self.ordered(pods), pods, settings.tune * (1000 * sum(node.gpu for node in nodes)))
        for _ in range(10):
            self.stream.raw()
        ranks = []
        for i in range(len(nodes)):
            j = self.stream.below(i + 1)
            ranks.append(i)
            ranks[i], ranks[j] = ranks[j], i
        ranked = sorted(zip(ranks, sorted(nodes), strict=True))
        self.hosts = [Host(node, [1000] * node.gpu, cf=node.cpu_milli) for _, node in ranked]
        self.play()
        if settings.deschedule:
            self.deschedule()

    def ordered(self, pods):
        if not self.settings.shuffle:
            return sorted(pods, key=lambda pod: pod.created.timestamp() if pod.created else math.inf)
        queue = list(pods)
        for i in range(len(queue) - 1, 0, -1):
            j = self.stream.scaled(i + 1)
            queue[i], queue[j] = queue[j], queue[i]
        return queue

    def tuned(self, queue, pods, goal):
        total = sum(map(demand, queue))
        if self.settings.tune > 0 and total > goal:
            while total > goal:
                total -= demand(queue.pop(self.stream.below(len(queue))))
        elif self.settings.tune > 0 and total < goal:
            while total + (pod := pods[self.stream.below(len(pods))]).gpu_milli <= goal:
                queue.append(pod._replace(name=f"{pod.name}-tuned-{len(queue) - len(pods)}"))
                total += demand(pod)
        return queue

    def play(self):
        events, arrived = [], 0
        for pod in self.queue:
            events.append((pod.created.timestamp() if pod.created else -math.inf, True, pod))
            if pod.deleted:
                events.append((pod.deleted.timestamp(), False, pod))
        for _, creating, pod in sorted(events, key=lambda event: event[0]):
            if creating:
                arrived += demand(pod)
                self.attempt(pod, pod.gpu_index)
            elif pod.name in self.placed:
                self.remove(pod)
            used = sum(1000 * len(host.g) - sum(host.g) for host in self.hosts)
            self.reports.append((arrived, used, sum(map(self.fragmentation, self.hosts))))

    def fragmentation(self, host):
        return fragmentation(host.cf, host.g, host.node.model, self.typical)

    def attempt(self, pod, forced):
        self.stream.below(100)
        feasible = [host for host in self.hosts if host.fits(pod._replace(gpu_index=forced))]
        if not feasible:
            self.stream.raw()
            self.failed.append(pod.name)
            self.lacking[pod.name] = self.short_resources(pod._replace(gpu_index=forced))
            return
        host = feasible[0] if len(feasible) == 1 else self.best(feasible, pod)
        devices = sorted(forced) or self.devices(host, pod)
        host.add(pod, devices)
        self.placed[pod.name] = (host, devices)

    def short_resources(self, pod):
        """The words that a failed pod's reason must have. Nodes that have its GPUs free speak for the others."""
        lacks = [host.lacks(pod) for host in self.hosts if host.accepts(pod) and (host.g or not pod.num_gpu)]
        with_gpus = [each for each in lacks if "GPUs" not in each]
        return set().union(*(with_gpus or lacks), *(each & {"GPUs"} for each in lacks))

    def best(self, feasible, pod):
        totals = [0] * len(feasible)
        for policy, weight in self.settings.enabled.items():
            if policy == "Random":
                totals[self.stream.below(len(feasible))] += 100 * weight
                continue
            scores = [SCORES[policy](host, pod, self)[0] for host in feasible]
            if policy == "BestFit":
                low, high = min(scores), max(scores)
                scores = [(score - low) * 100 // (high - low) if high > low else 0 for score in scores]
            totals = [total + weight * score for total, score in zip(totals, scores, strict=True)]
        return feasible[totals.index(max(totals))]

    def devices(self, host, pod):
        if not is_shared(pod):
            return host.idle()[: pod.num_gpu]
        roomy, rule = [i for i, free in enumerate(host.g) if free >= pod.gpu_milli], self.settings.device_rule
        if rule == "random":
            return [i for seen, i in enumerate(roomy, 1) if self.stream.below(seen) == 0][-1:]
        if rule in ("best", "worst"):
            return [(min if rule == "best" else max)(roomy, key=host.g.__getitem__)]
        return {"FGDScore": fgd, "DotProductScore": dot_product, "LeastWasteScore": least_waste}[rule](host, pod, self)[
            1
        ]

    def remove(self, pod):
        host, devices = self.placed.pop(pod.name)
        host.add(pod, devices, -1)

    def deschedule(self):
        if self.settings.deschedule == "cosSim":
            starved = [host for host in self.hosts if host.cf < 2000 and any(free > 500 for free in host.g)]
            visited, merit = sorted(starved, key=lambda host: -sum(host.g)), self.unlikeness
        else:
            visited, merit = sorted(self.hosts, key=lambda host: -self.fragmentation(host)), self.gain
        budget = math.ceil(self.settings.deschedule_ratio * len(self.placed))
        victims = []
        while visited and len(self.evicted) < budget:
            host = visited.pop(0)
            victim = max(sorted(host.pods, key=self.queue.index), key=lambda pod: merit(host, pod), default=None)
            if victim and merit(host, victim) > 0:
                victims.append(victim)
                self.evicted.append(victim.name)
                self.remove(victim)
                if self.settings.deschedule == "fragRepeated":
                    visited.append(host)
                    visited.sort(key=lambda host: (-self.fragmentation(host), self.hosts.index(host)))
        for victim in victims:
            self.attempt(victim, ())

    def unlikeness(self, host, pod):
        x, y, c, d = host.cf + pod.cpu_milli, sum(host.g) + demand(pod), pod.scored_cpu, demand(pod)
        lengths = math.sqrt(x * x + y * y) * math.sqrt(c * c + d * d)
        return 1 - (x * c + y * d) / lengths if lengths else 0

    def gain(self, host, pod):
        g = minus(host.g, self.placed[pod.name][1], -pod.gpu_milli)
        return int(self.fragmentation(host) - fragmentation(host.cf + pod.cpu_milli, g, host.node.model, self.typical))
