"""What a release stored opens in every later one. The files in `stored/` are never made again."""

from pathlib import Path

import numpy as np

import devlang

STORED = Path(__file__).parent / "stored"


def test_format_1_resumes_where_other_atoms_are_now_watched():
    result = devlang.load(STORED / "laps.dvl").run(resume=STORED / "laps_format_1.checkpoint", keep=True)
    np.testing.assert_allclose(result.final.columns["hours"], 5, rtol=1e-8)
    np.testing.assert_allclose(result.final.columns["beyond"], 10, rtol=1e-8)


def test_a_checkpoint_of_format_1_resumes():
    model = devlang.load(STORED / "growing.dvl")
    result = model.run(resume=STORED / "format_1.checkpoint", keep=True)
    # The three start cells first divide at 2, 1.5 and 1, and all their offspring every 2 after that.
    firsts = np.array([2, 1.5, 1])
    for frame in result.frames():
        assert len(frame.columns["id"]) == (2 ** np.floor((frame.time - firsts) / 2 + 1)).sum()
    assert list(result.times) == [*np.arange(0, 6.25, 0.5), 6.25]
    np.testing.assert_allclose(result.final.columns["size"], np.repeat([1.125, 1.375, 1.625], 8))
    assert result.final.columns["lineage"][-1] == "L2.1.1.1"
    assert len(result.events) == 2 * 21


def test_format_2_resumes_with_its_past(backend):
    model = devlang.load(STORED / "delayed.dvl")
    result = model.run(resume=STORED / "delayed_format_2.checkpoint", keep=True, backend=backend)
    # `a` is a sawtooth that is first reset at 0.9, 0.7 and so on; `sum` is its integral up to 1.5.
    areas = [(np.diff([0, *np.arange(first, 1.5), 1.5]) ** 2).sum() / 2 for first in (0.9, 0.7, 0.5, 0.3, 0.1)]
    np.testing.assert_allclose(np.sort(result.final.columns["sum"]), np.sort(np.repeat(areas, 8)), rtol=1e-7)
