import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from net_naive import async_attractors, field, networks

import devlang
from devlang.networks import funnel, search, synchronous
from devlang.networks.cycles import Explorer
from devlang.networks.dynamics import keys
from devlang.networks.symbolic import Stepper


def generated(call):
    return devlang.loads(f"network net = {call}").network()


def cycles(basins):
    return sorted((basin["attractor"] for basin in basins), key=lambda cycle: (len(cycle), cycle))


@settings(max_examples=150)
@given(networks(most_nodes=8))
def test_attractors_are_those_of_the_field(naive):
    network, basins = naive.network(), field(naive.successor)
    found = network.attractors(basins=True)
    assert found.complete and [attractor.attractor for attractor in found] == cycles(basins)
    assert {tuple(a.attractor): a.size for a in found} == {tuple(b["attractor"]): b["size"] for b in basins}
    fixed = [[state] for state in naive.states if naive.successor[state] == state]
    assert [attractor.attractor for attractor in network.attractors(fixed_points=True)] == fixed
    assert network.count_fixed_points() == len(fixed)


@pytest.mark.parametrize("method", ["by_paths", "by_images"])
@pytest.mark.parametrize("call", ["random(n = 16, k = 2, seed = {})", "random(n = 14, k = 3, seed = {})"])
def test_each_method_is_complete_alone(method, call, monkeypatch):
    monkeypatch.setattr(search, "_BATCH", 2)  # so that running states forward finds little
    for seed in range(12):
        network = generated(call.format(seed))
        alone = search._Search(network.dynamics)
        list(getattr(alone, method)())
        assert sorted(map(len, alone.explorer.cycles)) == sorted(network.basins().periods)


@pytest.mark.parametrize("suffixes", [1, 2**8, 2**23])
def test_the_funnel_loses_no_cycle(suffixes, monkeypatch):
    monkeypatch.setattr(funnel, "_MOST_SUFFIXES", suffixes)
    monkeypatch.setattr(funnel, "_CHUNK", 2**10)
    monkeypatch.setattr(funnel, "_CHUNKS_A_SLICE", 3)
    for call in ("random(n = 20, k = 3, seed = 4)", "random(n = 18, k = 2, seed = 3)", "automaton(rule = 45, n = 13)"):
        network = generated(call)
        symbolic, explorer = network.symbolic, Explorer(network.dynamics)
        image = Stepper(symbolic, range(len(network.nodes))).after(symbolic.manager.true)
        codes = funnel._Codes(symbolic.flattened(image))
        listed = np.concatenate([codes.joined(chunk) for chunk in codes.chunks()])
        assert len(listed) == len(set(listed.tolist())) == len(set(network.basins().successors().tolist()))
        for rows in funnel.funnel(network.dynamics, symbolic.flattened(image)):
            explorer.follow(keys(rows), 10**6)
        assert sorted(map(len, explorer.cycles)) == sorted(network.basins().periods)


def test_images_hand_over_to_the_funnel(monkeypatch):
    monkeypatch.setattr(search, "_CHEAP_VERTICES", 0)
    network = generated("random(n = 22, k = 3, seed = 1)")
    alone = search._Search(network.dynamics)
    list(alone.by_images())
    assert sorted(map(len, alone.explorer.cycles)) == sorted(network.basins().periods)


@given(networks(most_nodes=5))
def test_asynchronous_attractors(naive):
    pytest.importorskip("biodivine_aeon")
    found = naive.network().attractors("async")
    assert sorted(attractor.attractor for attractor in found) == async_attractors(naive.successor)


@given(networks(most_nodes=5, most_levels=2))
def test_minimal_trap_spaces(naive):
    pytest.importorskip("biodivine_aeon")
    spaces = {
        "".join(pattern): {s for s in naive.states if all(p in ("*", d) for p, d in zip(pattern, s, strict=True))}
        for pattern in itertools.product("01*", repeat=len(naive.rules))
    }
    traps = {pattern: states for pattern, states in spaces.items() if {naive.successor[s] for s in states} <= states}
    minimal = [pattern for pattern, states in traps.items() if not any(other < states for other in traps.values())]
    assert naive.network().trap_spaces().patterns == sorted(minimal)


def test_a_sample_estimates_the_basins(examples):
    network = devlang.load(examples / "wuensche.dvl").network()
    found = network.attractors(sample=20_000, seed=1)
    shares = {tuple(attractor.attractor): attractor.share for attractor in found}
    assert not found.complete
    assert shares == pytest.approx({tuple(b.attractor): b.size / 8192 for b in network.basins()}, abs=0.012)


def test_fixed_points_too_many_to_list(monkeypatch):
    identity = generated("automaton(rule = 204, n = 200)")
    assert identity.count_fixed_points() == 2**200
    for fixed_points in (True, False):
        found = identity.attractors(fixed_points=fixed_points, limit=1500)
        assert not found.complete and len({attractor.attractor[0] for attractor in found}) == 1500
    monkeypatch.setattr(synchronous, "_FIXED_BY_SAT", 100)
    listed = generated("automaton(rule = 204, n = 9)").attractors(fixed_points=True)
    assert [attractor.attractor for attractor in listed] == [[f"{k:09b}"] for k in range(512)]


def test_a_time_limit_ends_the_search_and_says_so(cli, tmp_path):
    (tmp_path / "hard.dvl").write_text("network hard = random(n = 300, k = 5)")
    done = cli("attractors", "hard.dvl", "--time", 1, "--json", timeout=60)
    assert json.loads(done.stdout)["complete"] is False and "the time ran out" in done.stderr


def test_a_search_that_ends_in_time_is_complete(examples):
    network = devlang.load(examples / "wuensche.dvl").network()
    assert network.attractors(time=60).to_dict() == network.attractors().to_dict()


def test_options_that_contradict(cli, examples):
    assert "--basins" in cli("attractors", examples / "wuensche.dvl", "--sample", 5, "--basins", status=2).stderr


def test_a_sample_has_a_limit():
    with pytest.raises(devlang.ModelError, match="over the limit of 10,000,000"):
        devlang.loads("network n { node a = a }").network().attractors(sample=10**11)
