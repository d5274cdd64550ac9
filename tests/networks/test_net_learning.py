import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from net_naive import Naive, fate, field, networks, successors_of

import devlang

randoms = st.randoms(use_true_random=True)


@pytest.fixture
def table1(examples):
    return devlang.load(examples / "wuensche.dvl").network()


@settings(max_examples=50)
@given(networks(), randoms)
def test_learning_by_rules_never_forgets_a_preimage_of_the_same_state(naive, random):
    network, target = naive.network(), random.choice(list(naive.successor.values()))
    known = {state for state in naive.states if naive.successor[state] == target}
    for state in random.choices(naive.states, k=4):
        wrong = sum(map(str.__ne__, network.trace(state, 1)[1], target, strict=True))
        learnt = network.learn({state: target})
        assert [(change.entries, change.wires) for change in learnt.changes] == [(1, [])] * wrong
        network, known = learnt.network, known | {state}
        assert known <= set(network.preimages(target))


@settings(max_examples=60)
@given(networks(most_nodes=4), randoms)
def test_rewiring_moves_the_fewest_wires_and_fails_only_where_it_must(naive, random):
    start = random.sample(naive.states, 2)
    maps = {state: naive.successor[random.choice(naive.states)] for state in start}
    fewest = []
    for k, (levels, wiring, table) in enumerate(naive.rules):
        sources = [[j for j, rule in enumerate(naive.rules) if rule[0] == naive.rules[wire][0]] for wire in wiring]
        moves = []
        for other in itertools.product(*sources):
            trial = Naive.__new__(Naive)
            trial.rules = [*naive.rules[:k], (levels, other, table), *naive.rules[k + 1 :]]
            if all(trial.step(state)[k] == end[k] for state, end in maps.items()):
                moves.append(sum(map(int.__ne__, other, wiring, strict=True)))
        fewest.append(min(moves, default=None))
    if None in fewest:
        with pytest.raises(devlang.ModelError, match="no wiring"):
            naive.network().learn(maps, by="wiring")
        return
    learnt = naive.network().learn(maps, by="wiring")
    assert maps.items() <= successors_of(learnt.network).items()
    assert [(change.entries, len(change.wires)) for change in learnt.changes] == [(0, n) for n in fewest if n]


@settings(max_examples=40)
@given(networks(most_nodes=5), randoms, st.sampled_from(["rules", "both"]))
def test_forgetting_basins_and_side_effects(naive, random, by):
    state, network = random.choice(naive.states), naive.network()
    learnt = network.learn(forget={state: naive.successor[state]}, by=by)
    after = successors_of(learnt.network)
    assert after[state] != naive.successor[state] and len(learnt.changes) == 1
    effects = learnt.side_effects
    assert effects.redirected == sum(after[s] != naive.successor[s] for s in after)
    assert effects.moved == sum(fate(after, s)[0] != fate(naive.successor, s)[0] for s in after)
    old, new = ({tuple(basin["attractor"]) for basin in field(successor)} for successor in (naive.successor, after))
    assert (effects.attractors_lost, effects.attractors_gained) == (len(old - new), len(new - old))
    point = random.choice(naive.states)
    if len(fate(naive.successor, point)[0]) == 1 or fate(naive.successor, point)[1]:
        steered = successors_of(network.learn(basins={state: point}, by=by).network)
        assert fate(steered, state)[0] == (point,)


def test_a_cycle_and_a_transplanted_subtree(table1):
    cycle = ["0000000000000", "1111111111111"]
    assert table1.learn(dict(zip(cycle, cycle[::-1], strict=True))).network.basin(cycle[0]).attractor == cycle
    root, point = "0000000001000", "0000100001000"
    learnt = table1.learn({root: point})
    before, after = successors_of(table1), successors_of(learnt.network)
    tree = [state for level in table1.subtree(root).levels for state in level]
    assert len(tree) > 10 and (point,) not in {fate(before, state)[0] for state in tree}
    assert {fate(after, state)[0] for state in tree} == {(point,)}


def test_a_basin_demand_keeps_the_cycle(table1):
    cycle = table1.basins()[2].attractor
    learnt = table1.learn(basins={"1" * 13: cycle[3], "0" * 13: cycle[0]})
    assert learnt.network.basin("1" * 13).attractor == learnt.network.basin("0" * 13).attractor == cycle
    assert table1.learn(basins={table1.subtree(cycle[0]).levels[-1][0]: cycle[0]}).changes == []


def test_figure_6_parity(cli, examples, tmp_path):
    cli("learn", examples / "parity_start.dvl", "--from", examples / "parity.csv", "--by", "both", "-o", "out.dvl")
    for path in (tmp_path / "out.dvl", examples / "parity.dvl"):
        successor = successors_of(devlang.load(path).network())
        assert len({(state.count("1") % 2, fate(successor, state)[0]) for state in successor}) == 2
        assert [basin["size"] for basin in field(successor)] == [32, 32]


@pytest.mark.parametrize(
    ("demands", "message"),
    [
        ({"maps": [("000", "001"), ("000", "010")]}, "`map 000:001` and `map 000:010` conflict"),
        ({"maps": {"000": "001"}, "forget": {"000": "001"}}, "`map 000:001` and `forget 000:001` conflict"),
        ({"maps": {"000": "000", "001": "001"}}, "`map 000:000` and `map 001:001` conflict: `b` reads the same"),
        ({"maps": {"000": "100"}}, "`s` is an input"),
        ({"basins": [("010", "000"), ("010", "011")]}, "`basin 010:011` and `basin 010:000` conflict"),
        ({"basins": {"100": "000"}}, "`basin 100:000`"),
        ({}, "nothing to learn"),
    ],
)
def test_conflicts_are_named(demands, message):
    with pytest.raises(devlang.ModelError, match=message):
        devlang.loads("network n { input s; node a = s; node b = a }").network().learn(**demands)


def test_both_moves_a_wire_only_where_a_table_cannot_serve():
    network = devlang.loads("network n { input s; node a = s; node b = a }").network()
    learnt = network.learn({"000": "010", "001": "011"}, by="both")
    assert [(change.node, change.wires) for change in learnt.changes] == [("a", []), ("b", [("a", "b")])]


def test_the_written_model_differs_only_where_it_learnt(cli, tmp_path):
    wide = " + ".join(f"x{k}" for k in range(30))
    inputs = ", ".join(f"x{k}" for k in range(30))
    text = f"# Kept.\nnetwork n {{\n  input {inputs}\n  node y = {wide} > 15  # kept too\n  node z = y   and x0\n}}\n"
    (tmp_path / "in.dvl").write_text(text)
    done = cli("learn", "in.dvl", "--map", f"{'0' * 32}:{'0' * 30}10", "-o", "out.dvl", "--json")
    assert json.loads(done.stdout)["changes"] == [{"node": "y", "entries": None, "wires": []}]
    lines = zip(text.splitlines(), (tmp_path / "out.dvl").read_text().splitlines(), strict=True)
    [changed] = [new for old, new in lines if old != new]
    assert changed.endswith(f"then 1 else {wide} > 15  # kept too")
    learnt = devlang.load(tmp_path / "out.dvl").network()
    assert [learnt.trace(state.ljust(32, "0"), 1)[1][30] for state in ("", "1", "1" * 16)] == ["1", "0", "1"]


def test_a_generated_network_is_written_out_without_its_clamps(tmp_path):
    model = devlang.loads("# Rule 30.\nnetwork r = automaton(rule = 30, n = 4)\nvariant v { clamp n1 = 0 }\n")
    model.network(variant="v").learn({"0000": "0001"}).save(tmp_path / "out.dvl")
    written = devlang.load(tmp_path / "out.dvl")
    assert written.text.startswith("# Rule 30.") and "node n1 = rule 30 of n4, n1, n2" in written.text
    assert written.network(variant="v").trace("0000", 1)[1] == "0001"


def test_a_table_of_maps_names_its_faults(cli, examples, tmp_path):
    (tmp_path / "maps.csv").write_text("From;To\n000000;000001\n101;000001\n")
    done = cli("learn", examples / "parity_start.dvl", "--from", "maps.csv", "-o", "out.dvl", status=1)
    assert "maps.csv:3:1" in done.stderr and "leading zeros" in done.stderr and not (tmp_path / "out.dvl").exists()


@pytest.mark.parametrize("by", ["rules", "wiring", "both"])
def test_a_formatted_file_stays_formatted_and_one_map_takes_several_demands(by, tmp_path, cli):
    (tmp_path / "old.dvl").write_text(
        "network n {\nnode a = b and not c # one\nnode long = rule 6 of a, c # two\nnode b = a or long\n"
        "node c = rule 1 of b # three\n}\n"
    )
    cli("fmt", "old.dvl")
    cli("learn", "old.dvl", "--map", "1000:0001", "0000:0001", "--by", by, "-o", "new.dvl")
    network = devlang.load(tmp_path / "new.dvl").network()
    assert [network.trace(state, 1)[1] for state in ("1000", "0000")] == ["0001", "0001"]
    assert cli("fmt", "--check", "new.dvl").stdout == ""


def test_a_bnet_file_keeps_its_comments_and_other_lines(tmp_path, cli):
    text = "# curated\ntargets, factors\na, b  # ref 1\n\nb,(a and not c)\n"
    (tmp_path / "m.bnet").write_text(text)
    cli("learn", "m.bnet", "--map", "000:100", "-o", "m.bnet")
    assert (tmp_path / "m.bnet").read_text() == text.replace("a, b ", "a, 1 ")


def test_a_bnet_file_keeps_an_input_that_is_no_longer_read(tmp_path):
    (tmp_path / "m.bnet").write_text("a, c\nb, d # kept")
    devlang.load(tmp_path / "m.bnet").network().learn({"0000": "1000"}).save(tmp_path / "m.bnet")
    network = devlang.load(tmp_path / "m.bnet").network()
    assert network.names == ("a", "b", "c", "d")
    assert [network.trace(state, 1)[1] for state in ("0000", "0001", "0010")] == ["1000", "1101", "1010"]


def test_a_comment_inside_a_learnt_formula_stays(tmp_path):
    model = devlang.loads("network n {\n  node a = (a  # Smith’s\n    and b)  # Jones\n  node b = b\n}\n")
    model.network().learn({"00": "10"}).save(tmp_path / "out.dvl")
    assert "\n  # Smith’s\n  node a = rule 9 of a, b  # Jones\n" in (tmp_path / "out.dvl").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "out", "noted"),
    [
        (["--set", "th=-1"], "out.dvl", True),
        (["--variant", "low"], "out.dvl", True),
        (["--set", "th=-1"], "out.bnet", False),
    ],
)
def test_a_result_that_needs_the_options_again_says_so(tmp_path, cli, options, out, noted):
    (tmp_path / "m.dvl").write_text("param th = 1\nnetwork n { node a = b; node b = a > th }\nvariant low { th = -1 }")
    assert ("give them again" in cli("learn", "m.dvl", "--map", "00:11", "-o", out, *options).stderr) == noted
    assert devlang.load(tmp_path / out).network().trace("00", 1)[1] == ("10" if noted else "11")
