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
