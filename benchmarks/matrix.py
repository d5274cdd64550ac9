"""Every command and API call on a small and a large model, cold and warm; then growth at ten times the size.

    python benchmarks/matrix.py [commands] [api] [growth] [floors]

"Cold" is a model that the cache has not seen, on an installation whose stepper is compiled.
"""

import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

from timing import best, duration, once, process

import devlang


def circuit(genes=4, types=1, rules=1, objects=30, times=11, until=10, padding=0, rows=0, dense=False):
    """A signalling filament with a switch of type. `rows` writes as many observations, to `data.csv`."""
    chance, names = random.Random(genes), [f"g{k}" for k in range(genes)]
    regulators = (names if dense else chance.sample(names, 3) for _ in names)
    entries = [
        f"  T[{a}, {b}] = {chance.uniform(-1, 1):.3f}" for a, some in zip(names, regulators, strict=True) for b in some
    ]
    lines = ["space line", f"type cell {{ state {', '.join(names)}; input m = exp(-x / 9); decay = 0.4 }}"]
    lines += [f"type t{k} is cell {{ decay = {0.4 + k / 1000} }}" for k in range(types)]
    lines += ["rule genes: cell ~> cell {", *entries, "  T[g0, m] = 2; h = -0.3; R = 1 }"]
    lines += ["rule mix: cell with cell ~> cell { D = 0.1 }"]
    lines += [
        f"rule r{k}: cell ~> cell {{ when time > {k % 3}; g1' += {1e-3 * (k + 1)} * hill(g0, 1, 2) }}"
        for k in range(rules)
    ]
    lines += [f"rule to{k}: cell -> t{k} {{ at 5; when mod(index, {types}) == {k} }}" for k in range(types)]
    lines += [f"# remark {k}\nparam unused{k} = {k}" for k in range(padding)]
    lines += [f"start {{ {objects} cell {{ g0 = uniform(0, 1) }} }}", "measure level = mean(cell.g0)"]
    lines += [f"run {{ until = {until}; record every {until / (times - 1)} }}", "expect level >= 0"]
    if rows:
        table = (f"{1 + k % 9},{chance.randrange(objects)},{chance.random():.3f}" for k in range(rows))
        Path("data.csv").write_text("\n".join(["time,x,g0", *table]))
        lines += ['fit { data "data.csv"; free genes.h[g0] in -2 .. 2; free genes.T[g0, m] in 0 .. 4 }']
    return "\n".join(lines) + "\n"


def turnover(until=3, cells=10_000, more="", run=""):
    return f"""type cell {{ state a }}; rule grow: cell ~> cell {{ a' += 1 - a {more} }}
    rule divide: cell -> cell, cell {{ hazard = 1 }}; rule die: cell -> nothing {{ hazard = 1 }}
    start {{ {cells} cell }}; run {{ until = {until}; record at {until} {run} }}"""


def network(nodes):
    return f"network net = random(n = {nodes}, k = 2, seed = 11)\n"


SIZES = {
    "small": ({"rows": 40}, 12),
    "large": ({"genes": 20, "types": 5, "rules": 10, "objects": 2000, "times": 51, "rows": 5000}, 23),
}
COMMANDS = """check m.dvl
equations m.dvl
run m.dvl -o out.csv --events events.csv
run m.dvl -o out.parquet --backend numba
compile m.dvl -o sim.py
test m.dvl
score m.dvl
fit m.dvl -o fitted.dvl --starts 2
sweep m.dvl --over genes.h[g0]=-1:1:8 -o sweep.csv
plot m.dvl -o m.png
report m.dvl -o m.html
fmt m.dvl
diff m.dvl m.dvl
convert m.dvl m.xml
new project
compile n.dvl --target tables -o n.csv
trace n.dvl STATE
basins n.dvl
attractors n.dvl
preimages n.dvl STATE --count
subtree n.dvl STATE --depth 2
learn n.dvl --map STATE:STATE -o learnt.dvl
derrida n.dvl
convert n.dvl n.bnet"""
CALLS = {
    "load": lambda m, n: devlang.load("m.dvl"),
    "equations": lambda m, n: m.equations(),
    "simulate": lambda m, n: m.simulate(),
    "simulate, numba": lambda m, n: m.simulate(backend="numba"),
    "to_pandas": lambda m, n: m.simulate().to_pandas(),
    "run": lambda m, n: m.run("out.csv"),
    "compile": lambda m, n: m.compile(),
    "test": lambda m, n: m.test(),
    "score": lambda m, n: m.score(),
    "fit": lambda m, n: m.fit(starts=2, jobs=1),
    "report": lambda m, n: m.report(),
    "basins": lambda m, n: n.basins(),
    "attractors": lambda m, n: n.attractors(),
    "preimages": lambda m, n: n.preimages("0" * len(n.names)).count,
    "derrida": lambda m, n: n.derrida(),
}
RUN = "run m.dvl -o out.csv --events events.csv --backend numba"
GROWTH = {
    "genes": (lambda k: circuit(genes=30 * k), RUN),
    "types": (lambda k: circuit(types=10 * k), RUN),
    "rules": (lambda k: circuit(rules=20 * k), RUN),
    "objects": (lambda k: circuit(objects=20_000 * k), RUN),
    "events": (lambda k: turnover(3 * k), RUN),
    "dividing cells, with a delay": (lambda k: turnover(cells=3000 * k, more="- delay(a, 0.5)"), RUN),
    "dividing cells, with noise": (lambda k: turnover(cells=3000 * k, more="; noise = 0.1", run="; step = 0.01"), RUN),
    "`expect` lines": (
        lambda k: circuit() + "".join(f"expect level >= 0 at {j / 100}\n" for j in range(100 * k)),
        "test m.dvl",
    ),
    "recorded times": (lambda k: circuit(times=3000 * k), RUN),
    "data rows": (lambda k: circuit(rows=50_000 * k), "score m.dvl"),
    "file size": (lambda k: circuit(padding=5000 * k), "check m.dvl"),
}


def forget_models():
    shutil.rmtree(Path(os.environ["DEVLANG_CACHE"], "models"), ignore_errors=True)
    for compiled in Path(os.environ["DEVLANG_CACHE"]).glob("numba-*/models_*"):
        shutil.rmtree(compiled)


def cold_and_warm(command):
    forget_models()
    runs = []
    for _ in range(2):
        shutil.rmtree("project", ignore_errors=True)
        runs.append(process("-m", "devlang", *command.split()))
    return runs


def write(size):
    options, nodes = SIZES[size]
    Path("m.dvl").write_text(circuit(**options))
    Path("n.dvl").write_text(network(nodes))
    return "0" * nodes


def commands():
    print("| Command | small, cold | warm | MB | large, cold | warm | MB |\n|---|---|---|---|---|---|---|")
    for command in COMMANDS.splitlines():
        cells = []
        for size in SIZES:
            state = write(size)
            if "m.xml" in command and size == "large":  # SBML unrolls every object
                Path("m.dvl").write_text(circuit(**SIZES[size][0] | {"objects": 100}))
            (cold, _), (warm, peak) = cold_and_warm(command.replace("STATE", state))
            cells += [duration(cold), duration(warm), f"{peak:.0f}"]
        print(f"| `{command}` | {' | '.join(cells)} |", flush=True)


def api():
    print("| Call | small, first | again | large, first | again |\n|---|---|---|---|---|")
    rows = {name: [] for name in CALLS}
    for size in SIZES:
        write(size)
        forget_models()
        model, net = devlang.load("m.dvl"), devlang.load("n.dvl").network()
        for name, call in CALLS.items():
            rows[name] += [duration(once(lambda c=call, m=model, n=net: c(m, n))[0]) for _ in range(2)]
    print(*(f"| `{name}` | {' | '.join(cells)} |" for name, cells in rows.items()), sep="\n")


def growth():
    print("| Ten times the | cold | ×  | warm | × | MB | × |\n|---|---|---|---|---|---|---|")
    for name, (text, command) in GROWTH.items():
        figures = []
        for factor in (1, 10):
            Path("m.dvl").write_text(text(factor))
            (cold, _), (warm, peak) = cold_and_warm(command)
            figures.append((cold, warm, peak))
        shown = [duration(figures[1][0]), duration(figures[1][1]), f"{figures[1][2]:.0f}"]
        cells = [f"{text} | {after / before:.1f}" for text, before, after in zip(shown, *figures, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def floors():
    import pyarrow
    from pyarrow import csv

    result = devlang.loads(circuit(objects=10_000, times=100)).simulate()
    table = pyarrow.Table.from_pandas(result.to_pandas())
    ours, theirs = best(lambda: result.save("out.csv"))[0], best(lambda: csv.write_csv(table, "arrow.csv"))[0]
    print(f"Writing {len(table):,} rows: {duration(ours)}, {ours / theirs:.2f}× as long as pyarrow")
    Path("m.dvl").write_text(circuit(genes=100, dense=True))
    for command in ("compile m.dvl -o sim.py", "run m.dvl --backend numba"):
        print(f"A dense 100-gene T, cold `{command}`: {duration(cold_and_warm(command)[0][0])}")
    gap = Path(__file__).resolve().parents[2] / "shared/models/gap_mrna.dvl"
    if gap.exists():
        with tempfile.TemporaryDirectory() as empty:
            for command in ("check", "run"):
                seconds, _ = process(
                    "-m", "devlang", command, gap, env=os.environ | {"DEVLANG_CACHE": empty + f"/{command}"}
                )
                again, _ = process(
                    "-m", "devlang", command, gap, env=os.environ | {"DEVLANG_CACHE": empty + f"/{command}"}
                )
                print(
                    f"`{command}` on the gap circuit: {duration(seconds)} with an empty cache, then {duration(again)}"
                )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, api, growth, floors)}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["DEVLANG_CACHE"] = os.environ.get("BENCHMARK_CACHE", f"{scratch}/cache")
        Path("m.dvl").write_text(circuit())
        seconds, _ = process("-m", "devlang", "run", "m.dvl", "--backend", "numba")
        print(f"The first run on numba: {duration(seconds)}")
        for name in sys.argv[1:] or parts:
            print()
            parts[name]()
