import functools
import itertools
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from net_naive import fate, field, networks

import devlang
from devlang.networks import backward, jit, symbolic
from devlang.networks.dynamics import keys


def expanded(patterns, levels):
    digits = [[map(str, range(count)) if d == "*" else d for d, count in zip(p, levels, strict=True)] for p in patterns]
    return sorted("".join(state) for options in digits for state in itertools.product(*options))


@settings(max_examples=60)
@given(networks(), st.randoms(use_true_random=True))
def test_preimages_are_exact_and_disjoint(naive, random):
    network = naive.network()
    for state in (random.choice(naive.states), *random.choices(list(naive.successor.values()), k=3)):
        expected = [before for before, after in naive.successor.items() if after == state]
        found = network.preimages(state)
        assert found.count == len(expected)
        assert expanded(found.patterns(), network.space.levels) == sorted(found) == expected


@settings(max_examples=60)
@given(networks(), st.randoms(use_true_random=True), st.sampled_from([0, 64]))
def test_subtrees_and_single_basins_are_exact(naive, random, one_by_one):
    network, state = naive.network(), naive.successor[random.choice(naive.states)]
    levels = [[state]]
    while level := [s for s in naive.states if naive.successor[s] in levels[-1] and s != state]:
        levels.append(level)
    cycle = list(fate(naive.successor, state)[0])
    [basin] = [basin for basin in field(naive.successor) if basin["attractor"] == cycle]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backward, "_ONE_BY_ONE", one_by_one)
        tree = network.subtree(state)
        assert (tree.levels, tree.size) == (levels, sum(map(len, levels)))
        assert network.subtree(state, 1).levels == levels[:2]
        assert backward.grow_basin(network, cycle).to_dict() == network.basin(state).to_dict() == basin
    edges = network.basin(state).edges()
    assert len(edges) == basin["size"] and all(naive.successor[a] == b for a, b in edges)
    rows = keys(network.space.encode(network.space.parse(*cycle)))
    assert list(backward.basin_sizes(network.dynamics, network.space.bits, [rows])) == [basin["size"]]


def test_a_count_past_the_floats_is_exact():
    # Under rule 128 a node is on only after three that are on, so 0…0 follows the rings with no 111: tribonacci.
    counts = [3, 1, 3]
    while len(counts) <= 150:
        counts.append(sum(counts[-3:]))
    network = devlang.loads("network ring = automaton(rule = 128, n = 150)").network()
    found = network.preimages("0" * 150)
    assert found.count == counts[150] > 2**53
    some = list(itertools.islice(found.patterns(), 2000))
    assert len(set(some)) == 2000 and not any("111" in (pattern * 2).replace("*", "1") for pattern in some)


def test_compiled_listing_steps_to_its_state(monkeypatch):
    monkeypatch.setattr(jit, "_WORTH_STARTING", 0)
    network = devlang.loads("network net = random(n = 50, k = 3, seed = 2)").network()
    state = network.trace("01" * 25, 1)[1]
    states = list(network.preimages(state))
    assert len(set(states)) == network.preimages(state).count and "01" * 25 in states
    assert set(network.space.texts(network.step(network.space.parse(*states)))) == {state}


def test_one_basin_of_a_network_too_large_for_its_field(cli, tmp_path):
    # Each 1 spreads both ways under rule 254, so every state but 0…0 ends at 1…1.
    (tmp_path / "ring.dvl").write_text("network ring = automaton(rule = 254, n = 40)")
    [basin] = json.loads(cli("basins", "ring.dvl", "--state", "0" * 39 + "1", "--json").stdout)["basins"]
    assert (basin["size"], basin["depth"], basin["attractor"]) == (2**40 - 1, 20, ["1" * 40])
    counts = json.loads(cli("subtree", "ring.dvl", "1" * 40, "--json", "--count").stdout)["counts"]
    assert (sum(counts), counts[-1]) == (2**40 - 1, 40)
    assert "--depth" in cli("subtree", "ring.dvl", "1" * 40, "--json", status=1).stderr


def test_basin_sizes_beyond_enumeration():
    # While `hold` is on, any 1 in the ring spreads; while it is off, the ring empties.
    ring = "; ".join(f"node g{k} = hold and (g{k} or g{(k + 1) % 90})" for k in range(90))
    found = devlang.loads(f"network n {{ input hold; {ring} }}").network().attractors(basins=True)
    assert [attractor.size for attractor in found] == [2**90, 1, 2**90 - 1]


def test_sets_that_outgrow_their_bdds_are_refused(monkeypatch):
    monkeypatch.setattr(symbolic, "MOST_VERTICES", 300)
    network = devlang.loads("network net = random(n = 60, k = 3, seed = 1)").network()
    with pytest.raises(devlang.ModelError, match="--depth"):
        network.subtree(network.trace("0" * 60, 30)[-1])


def test_a_network_is_still_right_after_a_refusal(monkeypatch):
    text = "network net = random(n = 60, k = 3, seed = 1)"
    network = devlang.loads(text).network()
    state = network.trace("0" * 60, 30)[-1]
    expected = devlang.loads(text).network().preimages(state).count
    monkeypatch.setattr(symbolic, "MOST_VERTICES", 20_000)
    with pytest.raises(devlang.ModelError, match="--depth"):
        functools.reduce(lambda states, _: network.symbolic.before(states), range(9), network.symbolic.bits[0])
    assert network.preimages(state).count == expected > 0


def test_preimages_in_a_ring_of_thousands_of_nodes():
    ring = "; ".join(f"node g{k} = g{k - 1} and g{k}" for k in range(1, 3000))
    network = devlang.loads(f"network n {{ node g0 = g2999 and g0; {ring} }}").network()
    before, lucas = 2, 1
    for _ in range(2999):
        before, lucas = lucas, before + lucas
    assert network.preimages("0" * 3000).count == lucas  # the rings with no two neighbours on


def test_without_cudd(examples):
    script = """if True:
        import sys; sys.modules["dd.cudd"] = None
        import devlang
        from devlang.networks import backward, search
        network = devlang.load(sys.argv[1]).network()
        alone = search._Search(network.dynamics)
        list(alone.by_images())
        print(len(alone.explorer.cycles), backward.grow_basin(network, ["0" * 13]).garden_of_eden)
    """
    done = subprocess.run([sys.executable, "-c", script, examples / "wuensche.dvl"], capture_output=True, text=True)
    [basin] = [basin for basin in devlang.load(examples / "wuensche.dvl").network().basins() if basin.size == 68]
    assert (done.stdout.split(), done.stderr) == (["15", str(basin.garden_of_eden)], "")


def test_commands(cli, examples):
    model, zero = examples / "wuensche.dvl", "0" * 13
    found = json.loads(cli("preimages", model, zero, "--json").stdout)
    states = expanded(found["patterns"], [2] * 13)
    assert len(states) == found["count"] == int(cli("preimages", model, zero, "--count").stdout)
    tree = json.loads(cli("subtree", model, zero, "--json").stdout)
    assert (tree["size"], tree["levels"][0], tree["levels"][1]) == (68, [zero], states[1:])
    assert json.loads(cli("trace", model, states[1], "--steps", 2, "--json").stdout)["states"] == [
        states[1],
        zero,
        zero,
    ]
    assert "write 13 digits" in cli("preimages", model, "01", status=1).stderr
