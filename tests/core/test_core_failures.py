"""Limits, interruptions, full disks and damaged caches. Timeouts here only end a hang."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from core_support import THOROUGH, read_csv

import devlang
from devlang.cache import kernel_folder

resource = pytest.importorskip("resource")

DEVLANG = [sys.executable, "-m", "devlang"]
SMALL = "type c { state a = 1; decay = 1 }\nstart { 3 c }\nrun { until = 1 }\n"
CELL = "type c { state a }\n"
ONE = "start { 1 c }\nrun { until = 1 }\n"


def doubling(first, step, levels=60):
    return "\n".join([first, *(step.format(n=n + 1, m=n) for n in range(levels))]) + "\n"


# A model that is past a limit, and a word that the refusal must have.
EXCESSES = {
    "tower": ("param k = 9^9^9^9\n" + CELL + "rule r: c ~> c { a' += k }\n" + ONE, "finite|large"),
    "tower in a term": (CELL + "rule r: c ~> c { a' += a * 9^9^9^9 }\n" + ONE, "finite|large"),
    "long number": ("type c { state a = " + "9" * 5000 + " }\n" + ONE, "finite|large"),
    "records": (CELL + "start { 1 c }\nrun { until = 1; record every 1e-12 }", "limit"),
    "ticks": (CELL + "rule r: c -> nothing { when a > 1 }\nstart { 1 c }\nrun { until = 1; tick = 1e-12 }", "limit"),
    "firings": (CELL + "rule r: c -> c { every 1e-12; a := 1 }\n" + ONE, "limit"),
    "steps": (SMALL.replace("until = 1", "until = 1; method = euler; step = 1e-15"), "limit"),
    "greatest step": (SMALL.replace("until = 1", "until = 1; max_step = 1e-15"), "limit"),
    "grid": ("space grid(1e6, 1e6)\n" + CELL + "start { all c }\nrun { until = 1 }", "limit"),
    "grid of too many objects": ("space grid(9000, 9000)\n" + CELL + "start { all c }\nrun { until = 1 }", "limit"),
    "start": (CELL + "start { 1e12 c }\nrun { until = 1 }", "limit"),
    "packed start": ("space free(3)\n" + CELL + "start { 1e12 c within 3 }\nrun { until = 1 }", "limit"),
    "growth": (CELL + "rule r: c -> c, c { every 0.01 }\nstart { 1 c }\nrun { until = 1; record at 1 }", "limit"),
    "pairs": (
        "space free(2)\n" + CELL + "force f: c with c { push = 1; within 9 }\nstart { 1e5 c within 1 }\n"
        "run { until = 1 }",
        "limit|memory",
    ),
    "reach on a lattice": (
        "space grid(600, 600)\ncoupling far = 1 within 1e5\n" + CELL + "rule r: c with c via far ~> c { D = 1 }\n"
        "start { all c }\nrun { until = 1 }",
        "limit|memory",
    ),
    "mesh": ("space free(0 .. 1, 0 .. 1)\nfield f { D = 1; spacing = 1e-6 }\n" + CELL + ONE, "limit"),
    "funcs": (
        doubling("func f0(u) = sin(u)", "func f{n}(u) = f{m}(u) + f{m}(u + 1)") + CELL
        + "rule r: c ~> c { a' += f60(a) }\n" + ONE,
        "limit",
    ),
    "nested funcs": (
        doubling("func f0(u) = sin(u) * u", "func f{n}(u) = f{m}(f{m}(u))", 15) + CELL
        + "rule r: c ~> c { a' += f15(a) }\n" + ONE,
        "limit",
    ),
    "brackets": ("param k = " + "(" * 5000 + "1" + ")" * 5000, "limit|deep"),
    "signs": ("param k = " + "- " * 5000 + "1", "limit|deep"),
}  # fmt: skip
# These only look explosive, and give a = 1.
HARMLESS = {
    "params": doubling("param k0 = 1", "param k{n} = (k{m} + k{m}) / 2") + "type c { state a = k60 }\n" + ONE,
    "imports": 'import "60.dvl"\ntype c { state a = k }\n'.replace("60", "40") + ONE,
    "huge power": "type c { state a = 1, b }\nrule r: c ~> c { b' += (2 * a - 1)^1000000000 + (a / 2)^1e15 }\n" + ONE,
    "long sum": "type c { state a = 1, b }\nrule r: c ~> c { b' += " + " + ".join(f"sin(a + {n})" for n in range(400))
    + " }\n" + ONE,
    "lets": "type c { state a = 1, b\n" + doubling("let w0 = b", "let w{n} = sin(w{m}) * cos(w{m})", 40)
    + "}\nrule r: c ~> c { b' += 1 + w40 }\nrule q: c -> nothing { when w40 > 5 }\n" + ONE,
    "sparse lattice": "space grid(2000, 2000)\ntype c { state a = 1 }\nstart { all c where x + y == 0 }\n"
    "run { until = 1 }",
}  # fmt: skip

# Forks for each model, so that the imports are paid for once.
CAPPED = """
import os, pathlib, resource, signal, sys, traceback
import sympy, devlang, devlang.simulation.streaming, devlang.equations.system
for path in map(pathlib.Path, sys.argv[1:]):
    if not os.fork():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        try:
            said = f"a = {devlang.load(path).run(backend='numpy').final.columns['a'][0]}"
        except devlang.ModelError as error:
            said = "refused: " + " ".join(f"{fault.message} {fault.cure}" for fault in error.diagnostics)
        except BaseException:
            said = traceback.format_exc(limit=-3)
        path.with_suffix(".txt").write_text(said, encoding="utf-8")
        os._exit(0)
    os.wait()
"""


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """What each model gives with 2 GB of memory."""
    if sys.platform != "linux":
        pytest.skip("needs a cap on the address space")
    folder = tmp_path_factory.mktemp("capped")
    (folder / "0.dvl").write_text("param k = 1")
    for n in range(40):
        (folder / f"{n + 1}.dvl").write_text(f'import "{n}.dvl"\nimport "./{n}.dvl"')
    models = {name: text for name, (text, _) in EXCESSES.items()} | HARMLESS
    for name, text in models.items():
        (folder / f"{name}.dvl").write_text(text)
    command = [sys.executable, "-c", CAPPED, *(f"{name}.dvl" for name in models)]
    subprocess.run(command, cwd=folder, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, check=True)
    return {path.stem: path.read_text(encoding="utf-8") for path in folder.glob("*.txt")}


@pytest.mark.parametrize("name", EXCESSES)
def test_past_a_limit_the_refusal_is_clear(name, capped):
    said = capped.get(name, "it hung or was killed")
    assert said.startswith("refused"), said
    assert any(word in said for word in EXCESSES[name][1].split("|")), said


@pytest.mark.parametrize("name", HARMLESS)
def test_what_only_looks_explosive_runs(name, capped):
    assert capped.get(name, "it hung or was killed") == "a = 1.0"


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "-o", "out.csv"],
        ["run", "-o", "out.parquet"],
        ["run", "--checkpoint", "out.ckpt"],
        ["compile", "-o", "out.py"],
    ],
    ids=lambda arguments: arguments[-1],
)
def test_a_full_disk_leaves_the_old_file(arguments, cli, tmp_path):
    (tmp_path / "m.dvl").write_text(SMALL.replace("3 c", "300 c { a = uniform(0, 1) }"))
    (tmp_path / arguments[-1]).write_text("old")

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    assert "error" in cli(*arguments, "m.dvl", status=1, preexec_fn=fill).stderr
    assert (tmp_path / arguments[-1]).read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"m.dvl", arguments[-1]}


def test_a_failed_run_leaves_the_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(devlang.ModelError):
        devlang.loads(SMALL + "rule r: c ~> c { a' += 9 * a^2 }").run(tmp_path / "out.csv")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


ENDLESS = """space {}
type c {{ state a, b }}
rule r: c ~> c {{ a' += 1 + cos(b) / 2; b' += a }}
rule q: c -> c {{ when a > 1; a := uniform(0, 0.5) }}
{}
start {{ 40 c {{ a = uniform(0, 1) }} }}
run {{ until = 300; record every 0.002 }}"""
CLOCKS = {"own": ENDLESS.format("line", ""), "shared": ENDLESS.format("ring", "rule e: c with c ~> c { D = 0.1 }")}


def running(folder, *arguments):
    """A run that has begun to write its trajectory."""
    (folder / "out.csv").write_text("old")
    command = [*DEVLANG, "run", "m.dvl", "-o", "out.csv", *arguments]

    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    process = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True, preexec_fn=heed_interrupts)
    while not any(path.stat().st_size > 1000 for path in folder.glob(".out*")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    return process


def test_a_kill_leaves_the_old_file(tmp_path):
    (tmp_path / "m.dvl").write_text(CLOCKS["own"])
    process = running(tmp_path, "--backend", "numpy")
    process.kill()
    process.communicate()
    assert (tmp_path / "out.csv").read_text() == "old"


@pytest.mark.parametrize(("clock", "target"), [("own", "numpy"), ("shared", "numba")])
def test_ctrl_c_keeps_what_was_recorded_and_can_be_resumed(clock, target, tmp_path):
    (tmp_path / "m.dvl").write_text(CLOCKS[clock])
    process = running(tmp_path, "--backend", target, "--checkpoint", "run.ckpt")
    process.send_signal(signal.SIGINT)
    try:
        said = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == 130, said
    assert "out.partial.csv" in said
    assert (tmp_path / "out.csv").read_text() == "old"
    until = int(read_csv(tmp_path / "out.partial.csv")["time"].max()) + 2
    model = devlang.load(tmp_path / "m.dvl")
    model.run(tmp_path / "whole.csv", until=until, backend=target)
    model.run(tmp_path / "resumed.csv", until=until, resume=tmp_path / "run.ckpt")
    whole, resumed, part = ((tmp_path / f"{name}.csv").read_bytes() for name in ("whole", "resumed", "out.partial"))
    assert whole.startswith(part)
    assert (len(resumed), hash(resumed)) == (len(whole), hash(whole))


def assert_runs(folder, target, environment, processes=1):
    (folder / "m.dvl").write_text(SMALL)
    started = [
        subprocess.Popen(
            [*DEVLANG, "run", "m.dvl", "--backend", target, "-o", f"{n}.csv"],
            cwd=folder,
            env=os.environ | environment,
            stderr=subprocess.PIPE,
            text=True,
        )
        for n in range(processes)
    ]
    said = [process.communicate()[1] for process in started]
    assert [process.returncode for process in started] == [0] * processes, said
    for n in range(processes):
        assert read_csv(folder / f"{n}.csv")["a"].iloc[-1] == pytest.approx(0.36787944, rel=1e-5)


@pytest.fixture
def warm_kernels(tmp_path):
    """A private cache that has the stepper, which is slow to compile, but no model."""
    devlang.loads(SMALL).simulate(backend="numba")
    if not THOROUGH:
        shutil.copytree(kernel_folder(), tmp_path / "cache" / kernel_folder().name)
    return {"DEVLANG_CACHE": str(tmp_path / "cache")}


def test_eight_processes_share_a_cold_cache(tmp_path, warm_kernels):
    assert_runs(tmp_path, "numba", warm_kernels, processes=8)


@pytest.mark.parametrize("damage", ["cut", "changed"])
def test_a_corrupt_cache_is_made_again(damage, tmp_path, warm_kernels):
    before = set((tmp_path / "cache").rglob("*")) if damage == "changed" else set()
    assert_runs(tmp_path, "numba", warm_kernels)
    files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path not in before]
    assert files
    for path in files:
        data = path.read_bytes()
        path.write_bytes(data[: len(data) // 2] if damage == "cut" else data.replace(b" -", b" +") + b"\0")
    assert_runs(tmp_path, "numba", warm_kernels)


def test_a_home_that_cannot_be_written(tmp_path):
    """A home under a plain file refuses even the superuser."""
    (tmp_path / "file").touch()
    assert_runs(tmp_path, "numpy", {"HOME": str(tmp_path / "file" / "home"), "XDG_CACHE_HOME": "", "DEVLANG_CACHE": ""})


def test_damaged_machine_code_is_compiled_again(tmp_path):
    (tmp_path / "m.dvl").write_text("network n = random(n = 21, k = 2, seed = 1)")
    command = [sys.executable, "-m", "devlang", "basins", "m.dvl", "--json"]
    options = {"cwd": tmp_path, "env": os.environ | {"DEVLANG_CACHE": str(tmp_path / "cache")}}
    before = subprocess.check_output(command, **options)
    entries = [*tmp_path.rglob("*.nbc")]
    for entry in entries:
        whole = entry.read_bytes()
        entry.write_bytes(whole[:1000] + bytes(3000) + whole[4000:])
    assert entries
    assert subprocess.check_output(command, **options) == before
