"""Times the exact order search beside opt_einsum's `dp` and cotengrust's `optimal`, on seeded networks.

Usage: einsum_peers.py PATH_OF_einsum_order. `benchmarks/einsum` installs the peers and runs this.
"""
import math
import multiprocessing
import random
import statistics
import subprocess
import sys
import time

import cotengrust
import opt_einsum

PEER_SECONDS = 10


def from_edges(operands, edges, output, dice, sizes=(2, 8)):
    """Each edge is a label, given as the operands that hold it."""
    inputs = [[label for label, edge in enumerate(edges) if operand in edge] for operand in range(operands)]
    return inputs, output, [dice.randint(*sizes) for _ in edges]


def chain(n, dice):
    return from_edges(n, [{i - 1, i} for i in range(n + 1)], [0, n], dice, (8, 512))


def regular(n, degree, dice):
    while True:
        ends = [operand for operand in range(n) for _ in range(degree)]
        dice.shuffle(ends)
        edges = {frozenset(ends[i:i + 2]) for i in range(0, len(ends), 2)}
        if 2 * len(edges) == len(ends) and all(len(edge) == 2 for edge in edges):
            return from_edges(n, sorted(map(sorted, edges)), [], dice)


def lattice(rows, columns, dice):
    n = rows * columns
    edges = [{i, i + 1} for i in range(n) if (i + 1) % columns] + [{i, i + columns} for i in range(n - columns)]
    return from_edges(n, edges, [], dice, (2, 6))


def hyper(n, dice):
    edges = [{i, dice.randrange(i)} for i in range(1, n)] + [set(dice.sample(range(n), 3)) for _ in range(n // 3)]
    return from_edges(n, edges, [len(edges) - 1], dice)


def networks():
    dice = random.Random(1)
    yield from ((f"chain-{n}", chain(n, dice)) for n in (4, 8, 12, 16, 20, 24))
    yield from ((f"regular3-{n}", regular(n, 3, dice)) for n in (4, 8, 12, 16, 20, 24))
    yield from ((f"regular4-{n}", regular(n, 4, dice)) for n in (6, 10, 14, 18, 22))
    yield from ((f"lattice-{r}x{c}", lattice(r, c, dice)) for r, c in ((2, 3), (3, 3), (3, 4), (4, 4), (4, 5), (4, 6)))
    yield from ((f"hyper-{n}", hyper(n, dice)) for n in (5, 8, 12, 16, 20, 24))


def macs(network, path):
    inputs, output, sizes = network
    live, total = [set(operand) for operand in inputs], 0
    for step in path:
        labels = set().union(*(live.pop(position) for position in sorted(step, reverse=True)))
        total += math.prod(sizes[label] for label in labels)
        live.append(labels & set(output).union(*live))
    return total


def ours(binary, network):
    inputs, output, sizes = network
    numbers = [len(sizes), *sizes, len(inputs)] + [n for labels in (*inputs, output) for n in (len(labels), *labels)]
    seconds, proven, *path = subprocess.run(binary, input=" ".join(map(str, numbers)), text=True, check=True,
                                            capture_output=True).stdout.split()
    return float(seconds), macs(network, zip(map(int, path[::2]), map(int, path[1::2]))), proven == "1"


def time_peer(peer, network):
    """The least of up to 200 runs, as einsum_order takes it. The arguments are built outside the clock."""
    inputs = [[opt_einsum.get_symbol(label) for label in operand] for operand in network[0]]
    output = [opt_einsum.get_symbol(label) for label in network[1]]
    sizes = {opt_einsum.get_symbol(label): size for label, size in enumerate(network[2])}
    if peer == "dp":
        search, inputs, output = opt_einsum.paths.dynamic_programming, list(map(set, inputs)), set(output)
    else:
        search = cotengrust.optimize_optimal
    times = []
    while len(times) < 200 and sum(times) < 0.05:
        start = time.perf_counter()
        path = search(inputs, output, sizes)
        times.append(time.perf_counter() - start)
    return min(times), macs(network, path)


def theirs(peer, network):
    with multiprocessing.Pool(1) as pool:
        try:
            return pool.apply_async(time_peer, (peer, network)).get(PEER_SECONDS)
        except multiprocessing.TimeoutError:
            return math.inf, None


def main():
    ratios = []
    print(f"{'network':14}{'shardline':>12}{'dp':>12}{'optimal':>12}  (seconds)")
    for name, network in networks():
        seconds, cost, proven = ours(sys.argv[1], network)
        peers = [theirs(peer, network) for peer in ("dp", "optimal")]
        equal = proven and all(peer_cost == cost for _, peer_cost in peers)
        if equal:
            ratios.append([peer_seconds / seconds for peer_seconds, _ in peers])
        note = "" if equal else f"  left out: costs {cost}, {peers[0][1]}, {peers[1][1]}; proven: {proven}"
        print(f"{name:14}{seconds:12.6f}{peers[0][0]:12.6f}{peers[1][0]:12.6f}{note}", flush=True)
    dp, optimal = (statistics.geometric_mean(column) for column in zip(*ratios))
    print(f"Over {len(ratios)} networks, opt_einsum {opt_einsum.__version__} dp takes {dp:.0f} times as long, "
          f"and cotengrust optimal {optimal:.1f} times")


if __name__ == "__main__":
    main()
