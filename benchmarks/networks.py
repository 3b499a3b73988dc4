"""Bayesian networks and hidden Markov models: Giry beside pyAgrum, pgmpy and hmmlearn.

    python benchmarks/networks.py FOLDER [--all | --only NAME ...] [--tasks TASK ...] [--patience SECONDS]

FOLDER holds `bnlearn/NAME.bif.gz` and `queries/NAME.json`, with queries and their answers. Needs pyagrum, pgmpy and
hmmlearn. Every tool reads the same unpacked file. Files above 1 MB take some minutes more, and need `--all`.

load       read the file
query      the mean of the folder's queries and of as many drawn here, each on a model that has answered nothing yet
marginals  every posterior under one set of evidence, likewise
again      one query with twenty other sets of states for its evidence, on a model or engine that has just answered it
source     the queries as expressions, on the network imported as BIF and on the same network converted to source
hmm        the evidence of 10,000 steps. Giry's block is compiled first, and each run contracts all of it again

pyAgrum's figure is that of its fastest engine for that network and task. A peer works in a process of its own, and
what it has not finished within its patience, or in 4 GB, is shown as a dash and left out of the means.
"""

import argparse
import gc
import gzip
import json
import logging
import multiprocessing
import random
import resource
import tempfile
import warnings
from pathlib import Path

import numpy as np

import giry
from giry.core.printing import RESERVED
from giry.semantics.contraction import floats
from timing import best, duration, geometric_mean, table

TASKS = ["load", "query", "marginals", "again", "source", "hmm"]
MEMORY = 4 << 30


def quick(job, setup=lambda: None):
    return best(job, setup, repeats=3, seconds=0.02)


def sample(network, rng):
    """One state for each variable, drawn from the network, so that it is possible as evidence."""
    net, drawn = network.net, {}
    for i in net.order:
        row = net.written(i)[tuple(drawn[parent] for parent in net.variables[i].parents)]
        (drawn[i],) = rng.choices(range(len(row)), row)
    return {net.variables[i].name: net.variables[i].states[state] for i, state in drawn.items()}


def workload(path, answers):
    network, rng = giry.load_network(path), random.Random(path.stem)
    queries = [(query["target"], query["given"]) for query in answers["queries"]]
    for count in (0, 1, 1, 2, 3, 4, 5, 8, 12, 20):
        world = sample(network, rng)
        target, *seen = rng.sample(network.variables, min(count + 1, len(world) // 2 + 1))
        queries.append((target, {name: world[name] for name in seen}))
    worlds = [sample(network, rng) for _ in range(21)]
    again = [(target, [{name: world[name] for name in given} for world in worlds]) for target, given in queries[3::5]]
    return {"queries": queries, "given": answers["all_marginals"]["given"], "again": again}


class Giry:
    def __init__(self, path):
        self.load = lambda: giry.load_network(path)
        self.network = self.load()

    def fresh(self):
        """Loading again would give the same: all that a query leaves behind is dropped."""
        self.network.net.forget()
        floats._layout.cache_clear()
        return self.network

    def query(self, network, target, given):
        return network.query(target, given)

    def marginals(self, network, given):
        return network.marginals(given)

    def reused(self, target, given):
        (network := self.fresh()).query(target, given)
        return lambda given: network.query(target, given)


class Agrum:
    def __init__(self, path, engine):
        import pyagrum

        pyagrum.setNumberOfThreads(1)
        self.load, self.engine = lambda: pyagrum.loadBN(str(path)), getattr(pyagrum, engine)
        self.network = self.load()

    def fresh(self):
        return self.network

    def query(self, network, target, given):
        engine = self.engine(network)
        engine.setEvidence(given)
        engine.addTarget(target)
        self.last = engine
        return engine.posterior(target)

    def marginals(self, network, given):
        engine = self.engine(network)
        engine.setEvidence(given)
        return [engine.posterior(node) for node in network.nodes()]

    def reused(self, target, given):
        self.query(self.network, target, given)
        engine = self.last

        def ask(given):
            for name, state in given.items():
                engine.chgEvidence(name, state)
            return engine.posterior(target)

        return ask


class Pgmpy:
    def __init__(self, path):
        self.path, self.network = path, None

    def load(self):
        from pgmpy.readwrite import BIFReader

        self.network = BIFReader(str(self.path)).get_model()
        return self.network

    def fresh(self):
        return self.network or self.load()

    def query(self, network, target, given):
        from pgmpy.inference import VariableElimination

        return VariableElimination(network).query([target], given, show_progress=False)

    def marginals(self, network, given):
        return [self.query(network, name, given) for name in network if name not in given]

    def reused(self, target, given):
        network = self.fresh()
        return lambda given: self.query(network, target, given)


def measure(tool, task, work):
    if task == "load":
        return quick(lambda _: tool.load())
    if task == "marginals":
        return quick(lambda network: tool.marginals(network, work["given"]), tool.fresh)
    if task == "query":
        return np.mean([quick(lambda net, q=query: tool.query(net, *q), tool.fresh) for query in work["queries"]])
    times = [
        quick(lambda ask, rest=rest: list(map(ask, rest)), lambda t=target, f=first: tool.reused(t, f)) / len(rest)
        for target, (first, *rest) in work["again"]
    ]
    return np.mean(times)


def in_child(make, tasks, work, patience):
    """The time for each task that a tool finishes, and its peak memory in bytes under `memory`."""

    def run(pipe):
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        try:
            tool = make()
            for task in tasks:
                pipe.send({task: measure(tool, task, work), "memory": resource.getrusage(0).ru_maxrss << 10})
        except Exception:  # A peer that refuses a file or runs out of memory gets a dash.
            return

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=run, args=[sender])
    child.start()
    sender.close()
    times = {}
    try:
        while receiver.poll(patience):
            times |= receiver.recv()
    except EOFError:
        pass
    child.kill()
    child.join()
    return times


def largest_error(path, answers):
    network, everything = giry.load_network(path), answers["all_marginals"]
    marginals = network.marginals(everything["given"])
    pairs = [(network.query(query["target"], query["given"]), query) for query in answers["queries"]]
    pairs += [(marginals[name], {**everything, "posterior": row}) for name, row in everything["posterior"].items()]
    errors = [abs(got[state] - p) for got, wanted in pairs for state, p in wanted["posterior"].items()]
    return max(errors + [abs(got.log_evidence - wanted["log_evidence"]) for got, wanted in pairs])


def shown(seconds):
    return "-" if seconds is None else duration(seconds)


def compare(files, tasks, patience):
    rows = {task: [] for task in tasks}
    extras = []
    for path, answers in files:
        work = workload(path, answers)
        ours = in_child(lambda p=path: Giry(p), tasks, work, 120)
        engines = [
            in_child(lambda p=path, e=engine: Agrum(p, e), tasks, work, patience)
            for engine in ("LazyPropagation", "VariableElimination", "ShaferShenoyInference")
        ]
        pgmpy = in_child(lambda p=path: Pgmpy(p), tasks, work, 1.5 * patience)
        for task in tasks:
            theirs = min((times[task] for times in engines if task in times), default=None)
            rows[task].append((path.stem, ours[task], theirs, pgmpy.get(task)))
        extras.append((path.stem, f"{largest_error(path, answers):.0e}", f"{ours['memory'] / 1e6:.0f} MB"))
    for task, results in rows.items():
        ratios = {name: ours / theirs for name, ours, theirs, _ in results if theirs}
        lines = [
            (name, *map(shown, times), f"{ratios[name]:.2f}" if name in ratios else "-") for name, *times in results
        ]
        mean = [("geometric mean", "", "", "", f"{geometric_mean(ratios.values()):.2f}")] if ratios else []
        table([task, "Giry", "pyAgrum", "pgmpy", "Giry / pyAgrum"], lines + mean)
    table(["network", "Giry's largest error", "peak memory, with this script's"], extras)


def source(files):
    rows, ratios = [], []
    for path, answers in files:
        # Source cannot have a wire named `density`, as one network has, so converting renames it.
        if path.stat().st_size > 120_000 or RESERVED & set(giry.load_network(path).variables):
            continue
        giry.load_network(path).save(converted := path.with_suffix(".giry"))
        models = [giry.parse(f'import "{path}" as {path.stem}'), giry.load(converted)]
        expressions = []
        for query in answers["queries"]:
            given = "".join(f', {name}="{state}"' for name, state in query["given"].items())
            expressions.append(f"marginal(given({path.stem}{given}), {query['target']})")
        first, *later = dict.fromkeys(expressions)
        times = []
        for model in models:
            model.eval(first)
            times.append(best(lambda _, m=model, e=later: list(map(m.eval, e)), repeats=1) / len(later))
        ratios.append(times[1] / times[0])
        rows.append((path.stem, *map(duration, times), f"{ratios[-1]:.2f}"))
    table(
        ["a new query", "imported BIF", "source", "source / BIF"],
        [*rows, ("geometric mean", "", "", f"{geometric_mean(ratios):.2f}")],
    )


def hmm(steps=10_000):
    from hmmlearn.hmm import CategoricalHMM

    rows = []
    for states, symbols in ((2, 3), (4, 6), (8, 10), (32, 10)):
        rng = np.random.default_rng(states)
        moves, emits = (rng.multinomial(1000 - n, rng.dirichlet([1] * n), states) + 1 for n in (states, symbols))
        peers = [CategoricalHMM(states, n_features=symbols, implementation=way) for way in ("log", "scaling")]
        for peer in peers:
            peer.startprob_, peer.transmat_, peer.emissionprob_ = np.mean(moves, 0) / 1000, moves / 1000, emits / 1000
        seen = peers[0].sample(steps, random_state=0)[0]

        def cases(counts):
            return ", ".join(f"{i}: Categorical({(row / 1000).tolist()})" for i, row in enumerate(counts))

        model = giry.parse(f"""
            box move(x: 0..{states - 1}) -> 0..{states - 1} = case x {{ {cases(moves)} }}
            box emit(x: 0..{states - 1}) -> 0..{symbols - 1} = case x {{ {cases(emits)} }}
            diagram chain() {{
              x ~ uniform[0..{states - 1}]
              for y in {seen.ravel().tolist()} {{ x ~ move(x) observe y ~ emit(x) }}
              return x
            }}""")
        compiling = best(lambda _, m=model: m.eval("chain"), repeats=1)
        ours = best(lambda _, m=model: m.eval("chain"), repeats=9)
        theirs = min(best(lambda _, p=peer, s=seen: p.score(s), repeats=9) for peer in peers)
        assert abs(model.eval("chain").log_mass / peers[0].score(seen) - 1) < 1e-11
        rows.append((states, *map(duration, (compiling, ours, theirs)), f"{ours / theirs:.2f}"))
    table(["states", "Giry, compiling", "Giry", "hmmlearn", "Giry / hmmlearn"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--patience", type=float, help="seconds that a peer gets for a task on a network")
    options = parser.parse_args()
    patience = options.patience or (10 if options.all else 1.5)
    warnings.simplefilter("ignore")
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for packed in sorted(options.folder.glob("bnlearn/*.bif.gz"), key=lambda path: path.stat().st_size):
            path = Path(folder, packed.stem)
            size = path.write_bytes(gzip.decompress(packed.read_bytes()))
            if path.stem in options.only if options.only else options.all or size < 1e6:
                files.append((path, json.loads((options.folder / "queries" / f"{path.stem}.json").read_text())))
        if tasks := [task for task in TASKS[:4] if task in options.tasks]:
            import pgmpy.inference
            import pgmpy.readwrite  # noqa: F401 (imported once here, so that no child spends its patience on it)
            import pyagrum  # noqa: F401

            gc.freeze()  # Collecting before each run would otherwise walk all of pgmpy's imports.
            compare(files, tasks, patience)
        if "source" in options.tasks:
            source(files)
    if "hmm" in options.tasks:
        hmm()


if __name__ == "__main__":
    main()
