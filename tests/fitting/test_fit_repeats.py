"""A model that has been scored before gives what a fresh one gives, whatever has changed since."""

import random

import pytest

import devlang

MODEL = """
space {space}
param first = 1, edge = 3, share = 0.5, period = 1.5, cells = 4
type c {{ state a, b; decay = 0.2 }}; type d is c
rule make: c ~> c {{ a' += 1 + index; b' += age; during 0 .. 2, 2.5 .. 9 }}
rule mix: c with c ~> c {{ D = 0.3 }}
rule split: c -> c, d {{ at first; U = {{a: share}}; b := a * share }}
rule again: d -> d, d {{ every period; {also} }}
rule leave: c -> nothing {{ when time >= 2 and index == 0 and generation < edge and count(c) > 2 * edge }}
start {{ cells c {{ a = index }} }}
run {{ until = 5 }}
fit {{ data "data.csv"; free share in 0 .. 1 }}
"""
CHOICES = {"first": (1, 1.5), "edge": (3, 4), "share": (0.5, 0.8), "period": (1.5, 2), "cells": (4, 5)}


@pytest.mark.parametrize("also", ["", "when a > 3", "age := a"])
@pytest.mark.parametrize("space", ["line", "line(0 .. 9)", "tree"])
def test_scores_do_not_depend_on_earlier_ones(space, also, tmp_path):
    (tmp_path / "data.csv").write_text("time,a,b\n1.7,1,1\n3.2,2,2\n4.9,3,3\n")
    (tmp_path / "m.dvl").write_text(MODEL.format(space=space, also=also))
    used, dice, values, costs = devlang.load(tmp_path / "m.dvl"), random.Random(0), {}, set()
    for _ in range(14):
        name = dice.choice([*CHOICES, "share", "share"])
        values[name] = dice.choice(CHOICES[name])
        cost = used.score(set=values, backend="numpy").cost
        assert cost == devlang.load(tmp_path / "m.dvl").score(set=values, backend="numpy").cost
        costs.add(cost)
    assert len(costs) > 3
