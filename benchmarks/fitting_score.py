"""One warm score of benchmark B6, beside the same circuit in hand-vectorised SciPy at the default tolerance.

python benchmarks/fitting_score.py [--shared FOLDER]
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from fitting_peers import SHARED, Circuit, best_of
from scipy.integrate import solve_ivp

import devlang


def solve(rates, begin, end, start, times, _):
    def flat(t, y):
        return rates(t, y.reshape(start.shape)).ravel()

    return solve_ivp(flat, (begin, end), start.ravel(), t_eval=times, rtol=1e-6, atol=1e-9).y.T.reshape(
        -1, *start.shape
    )


def predictions(model, **tolerances):
    return model.score(backend="numba", **tolerances).residuals["model"].to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    shared = parser.parse_args().shared
    model = devlang.load(shared / "models" / "gap_mrna.dvl")
    peer, score = Circuit(model, shared, np, solve), model.score(backend="numba")
    print(f"cost {score.cost:.2f} over {score.points} points")
    print(f"residual {score.residual:.2f}, and by SciPy {peer.residual(peer.values):.2f}")
    exact = predictions(model, rtol=1e-11, atol=1e-11)
    peer_error = np.abs(peer.predict(peer.values)[~np.isnan(peer.data)] - exact).max()
    ladder = 1e-6 * 2.0 ** np.arange(10, -1, -0.25)
    equal = next(rtol for rtol in ladder if np.abs(predictions(model, rtol=rtol) - exact).max() <= peer_error)
    print(f"largest error {np.abs(predictions(model) - exact).max():.2g}, and by SciPy {peer_error:.2g}")
    rates = itertools.count(17.5, 1e-6)
    theirs, same, changed, loose = best_of(
        50,
        lambda: peer.residual(peer.values),
        model.score,
        lambda: model.score(set={"interphase.R[hb]": next(rates)}),
        lambda: model.score(rtol=equal),
    )
    print(f"SciPy {1e3 * theirs:.2f} ms")
    print(f"devlang {1e3 * same:.3f} ms: {theirs / same:.1f} times as fast")
    print(f"devlang at equal error (rtol {equal:.2g}) {1e3 * loose:.3f} ms: {theirs / loose:.1f} times as fast")
    print(f"devlang with a new value each time {1e3 * changed:.3f} ms: {theirs / changed:.1f} times as fast")


if __name__ == "__main__":
    main()
