"""Noise, delays, fields and Voronoi neighbours, each beside a vectorised NumPy and SciPy script, at two sizes."""

import numpy as np
from scipy import fft
from scipy.spatial import Delaunay
from timing import best, show

import devlang


def noise(cells):
    """A noisy toggle switch, by Euler and Maruyama's method."""
    text = f"""type cell {{ state a = 1, b = 1; decay = 1 }}
    rule switch: cell ~> cell {{ a' += 3 / (1 + b^2); b' += 3 / (1 + a^2); noise = 0.3 }}
    start {{ {cells} cell }}; run {{ until = 2; record at 2; method = euler; step = 0.01 }}"""

    def script():
        random, v = np.random.default_rng(0), np.ones((2, cells))
        for _ in range(200):
            v += 0.01 * (3 / (1 + v[::-1] ** 2) - v) + 0.03 * random.standard_normal(v.shape)
        return v

    return text, script, lambda ours, theirs: f"variance {ours['a'].var():.3f} and {theirs[0].var():.3f}"


def delay(cells):
    """Delayed negative feedback. The script takes Heun's steps, short enough for about the same error."""
    text = f"""type cell {{ state p; decay = 0.3 }}
    rule clock: cell ~> cell {{ p' += 2 / (1 + delay(p, 5)^4) }}
    start {{ {cells} cell {{ p = 2 * index / {cells} }} }}; run {{ until = 50; record at 50; rtol = 1e-5 }}"""

    def script(per_lag=500, cells=cells, every=1):
        p, h = 2 * np.arange(0, cells, every) / cells, 5 / per_lag
        made = np.tile(2 / (1 + p**4), (per_lag + 1, 1))
        for step in range(10 * per_lag):
            first = made[step % (per_lag + 1)] - 0.3 * p
            p = p + h / 2 * (first + made[(step + 1) % (per_lag + 1)] - 0.3 * (p + h * first))
            square = p * p
            made[step % (per_lag + 1)] = 2 / (1 + square * square)
        return p

    def errors(ours, theirs):
        exact = script(10_000, every=cells // 100)
        return "errors " + " and ".join(f"{np.abs(p[:: cells // 100] - exact).max():.0e}" for p in (ours["p"], theirs))

    return text, script, errors


def field(cells):
    """Cells that secrete and take up a signal. The script splits each step, and diffuses exactly by cosines.

    Its steps are short enough for about the same error.
    """
    side = fft.next_fast_len(round(cells**0.5), real=True)
    text = f"""space grid({side}, {side}); field c {{ D = 20; decay = 0.05 }}
    type cell {{ state a; decay = 0.5 }}
    rule signal: cell ~> cell {{ c' += (x < 10) - 0.02 * c; a' += c / (1 + c) }}
    start {{ all cell }}; run {{ until = 20; record at 20; rtol = 1e-4 }}"""

    def script(steps=4000):
        h, c, a = 20 / steps, np.zeros((side, side)), np.zeros((side, side))
        k, source = (2 * np.sin(np.pi * np.arange(side) / (2 * side))) ** 2, 1.0 * (np.arange(side) < 10)
        fade = np.exp(-h * (0.05 + 20 * (k[:, None] + k)))
        for _ in range(steps):
            half = c + h / 2 * (source - 0.02 * c * (1 - 0.005 * h) - 0.005 * h * source)
            first = c / (1 + c) - 0.5 * a
            c = fft.idctn(fade * fft.dctn(half))
            c += h / 2 * (source - 0.02 * c * (1 - 0.005 * h) - 0.005 * h * source)
            a += h / 2 * (first + c / (1 + c) - 0.5 * (a + h * first))
        return a.ravel()

    def errors(ours, theirs):
        exact = (4 * script(1600) - script(800)) / 3  # Richardson's extrapolation
        return "errors " + " and ".join(f"{np.abs(a - exact).max():.0e}" for a in (ours["a"], theirs))

    return text, script, errors


def voronoi(cells):
    """Springs between Delaunay neighbours, which are renewed every ten steps."""
    side = cells**0.5
    text = f"""space free(2); type cell; coupling contact = voronoi within 1.5
    force spring: cell with cell via contact {{ push = 5 * (1 - distance) }}
    start {{ {cells} cell {{ x = uniform(0, {side}); y = uniform(0, {side}) }} }}
    run {{ until = 0.5; record at 0, 0.5; tick = 0.1; method = heun; step = 0.01 }}"""
    start = devlang.loads(text).simulate(until=0).final.columns

    def script():
        x = np.array([start["x"], start["y"]])

        def velocity(x):
            offset = x[:, j] - x[:, i]
            distance = np.hypot(*offset)
            push = 5 * (1 - distance) / distance * offset
            return np.array([np.bincount(j, part, cells) - np.bincount(i, part, cells) for part in push])

        for step in range(50):
            if step % 10 == 0:
                starts, j = Delaunay(x.T).vertex_neighbor_vertices
                i = np.repeat(np.arange(cells), np.diff(starts))
                kept = (i < j) & (np.hypot(*(x[:, j] - x[:, i])) <= 1.5)
                i, j = i[kept], j[kept]
            first = velocity(x)
            x = x + 0.005 * (first + velocity(x + 0.01 * first))
        return x

    return text, script, lambda ours, theirs: f"they differ by {np.abs(ours['x'] - theirs[0]).max():.0e}"


if __name__ == "__main__":
    for case in (noise, delay, field, voronoi):
        print(case.__name__)
        for cells in (10_000, 100_000):
            text, script, agreement = case(cells)
            model = devlang.loads(text)
            peer, theirs = best(script, least=1)
            seconds, result = best(lambda m=model: m.simulate(backend="numba"), least=1)
            show(
                f"{cells:,} cells",
                seconds,
                f"{peer / seconds:.1f}× the script; {agreement(result.final.columns, theirs)}",
            )
