import collections
import csv
import io
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from net_naive import field, networks, successors_of

import devlang
from devlang.networks import image, jit

FIGURE_2 = [68, 984, 784, 1300, 264, 76, 316, 120, 64, 120, 256, 2724, 604, 84, 428]
TABLE_1 = [
    ("3 12 6", 86, "01010110"), ("7 11 4", 4, "00000100"), ("3 3 1", 196, "11000100"), ("11 3 9", 52, "00110100"),
    ("8 7 5", 234, "11101010"), ("1 8 1", 100, "01100100"), ("12 4 13", 6, "00000110"), ("8 6 8", 100, "01100100"),
    ("9 2 6", 6, "00000110"), ("5 1 1", 94, "01011110"), ("2 7 1", 74, "01001010"), ("7 8 4", 214, "11010110"),
    ("1 4 7", 188, "10111100"),
]  # fmt: skip


def generated(call):
    return devlang.loads(f"network net = {call}").network()


def test_figures_1_and_2(cli, examples):
    basins = json.loads(cli("basins", examples / "wuensche.dvl", "--json").stdout)["basins"]
    assert [basin["size"] for basin in basins] == sorted(FIGURE_2, reverse=True)
    assert (min(b["period"] for b in basins), max(b["period"] for b in basins)) == (1, 7)
    assert [(b["period"], b["garden_of_eden"]) for b in basins if b["size"] == 604] == [(7, 523)]


def test_the_shared_model_gives_the_paper(shared):
    network = devlang.load(shared / "models/wuensche.dvl").network()
    assert sorted(basin.size for basin in network.basins()) == sorted(FIGURE_2)
    rows = csv.DictReader(io.StringIO(network.table_csv()))
    assert [(row["wiring"].replace("c", ""), int(row["rule"]), row["table"]) for row in rows] == TABLE_1


@settings(max_examples=100)
@given(networks())
def test_fields_are_exact(naive):
    network = naive.network()
    assert successors_of(network) == naive.successor
    found = network.basins()
    assert list(found.records()) == [basin.to_dict() for basin in found] == field(naive.successor)
    degrees = collections.Counter(naive.successor.values())
    assert found.in_degrees == collections.Counter(degrees[state] for state in naive.states)


@settings(max_examples=60)
@given(networks(most_nodes=8))
def test_compiled_fields_are_exact(naive):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(image, "_STEPPED_AT_ONCE", 1)
        patch.setattr(image, "_BLOCK", 70)
        patch.setattr(jit, "_WORTH_LOADING", 0)
        assert list(naive.network().basins(threads=3).records()) == field(naive.successor)


@pytest.mark.parametrize("call", ["random(n = 21, k = 3, seed = 5)", "random(n = 13, k = 2, levels = 3)"])
def test_the_sweep_agrees_with_stepping_every_state(call):
    found = generated(call).basins()
    degrees = np.bincount(found.successors(), minlength=found.network.space.size)
    assert found.in_degrees == dict(zip(*np.unique(degrees, return_counts=True), strict=True))
    assert [b.attractor for b in sorted(found, key=lambda b: (b.period, b.attractor))] == [
        attractor.attractor for attractor in found.network.attractors()
    ]


def test_the_identity_has_millions_of_attractors():
    found = generated("automaton(rule = 204, n = 21)").basins()
    assert len(found) == 2**21
    assert found[5].to_dict() == {"size": 1, "period": 1, "garden_of_eden": 0, "depth": 0, "attractor": [f"{5:021b}"]}


def counter(bits):
    carries = (" and ".join(["1", *(f"b{low}" for low in range(k + 1, bits))]) for k in range(bits))
    nodes = (f"node b{k} = b{k} != ({carry})" for k, carry in enumerate(carries))
    return devlang.loads("network counter {" + ";".join(nodes) + "}").network()


def test_a_counter_is_one_huge_cycle():
    found = counter(21).basins()
    assert [(basin.size, basin.period, basin.garden_of_eden, basin.depth) for basin in found] == [(2**21, 2**21, 0, 0)]
    assert np.array_equal(found.cycle(0), np.arange(2**21))


@pytest.mark.parametrize("call", ["automaton(rule = 204, n = 32)", "random(n = 33, k = 3)", "random(n = 5000, k = 1)"])
def test_a_field_that_cannot_fit_is_refused_before_any_sweep(call, monkeypatch):
    monkeypatch.delattr(image, "_Sweep")
    with pytest.raises(devlang.ModelError, match="`attractors`"):
        generated(call).basins()


def test_statistics():
    figures = generated("automaton(rule = 170, n = 6)").statistics()  # a shift, whose cycles are necklaces
    assert figures["attractors"] == sum(2 ** math.gcd(k, 6) for k in range(6)) / 6
    assert (figures["fixed_points"], figures["longest_period"], figures["sensitivity"]) == (2, 6, 1)
    sampled = generated("automaton(rule = 0, n = 60)").statistics()
    assert (sampled["attractors"], sampled["largest_basin"], sampled["exact"]) == (1, 1, 0)
    assert sampled.keys() == figures.keys()


@given(networks(most_nodes=4))
def test_the_derrida_curve_is_the_mean_over_all_pairs(naive):
    def distance(a, b):
        return sum(map(str.__ne__, a, b, strict=True))

    curve = naive.network().derrida()
    for state_distance, after in zip(curve.distances, curve.after, strict=True):
        by_changed_nodes = collections.defaultdict(list)
        for a in naive.states:
            for b in naive.states:
                if distance(a, b) == state_distance:
                    by_changed_nodes[tuple(map(str.__ne__, a, b, strict=True))].append(
                        distance(naive.successor[a], naive.successor[b])
                    )
        assert after == pytest.approx(np.mean([np.mean(own) for own in by_changed_nodes.values()]), abs=1e-12)


def test_the_sensitivity_of_a_wide_majority():
    names = [f"x{k}" for k in range(21)]
    network = devlang.loads(f"network m {{ input {', '.join(names)}; node y = {' + '.join(names)} > 10 }}").network()
    curve = network.derrida()
    assert not curve.exact
    assert curve.sensitivity == pytest.approx(21 / 22 * (1 + math.comb(20, 10) / 2**20), abs=0.02)
