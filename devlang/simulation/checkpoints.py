"""Checkpoints: a zip of `checkpoint.json`, the run's arrays as `.npy`, and all that it has recorded so far."""

import hashlib
import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import numpy as np

from devlang.diagnostics import ModelError, fault
from devlang.ir.model import Model
from devlang.runtime.arrays import Array, Floats
from devlang.runtime.files import replacing
from devlang.runtime.functions import slack
from devlang.runtime.history import History
from devlang.runtime.lineage import joined_events
from devlang.runtime.progress import Progress, Run
from devlang.runtime.recording import Frames
from devlang.runtime.rounds import Events
from devlang.runtime.screening import side
from devlang.runtime.tissue import Tissue
from devlang.runtime.work import TIME
from devlang.simulation.binding import data_of
from devlang.syntax.parser import lex, parse

FORMAT = 3
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    KeyError,
    RuntimeError,
    TypeError,
    ValueError,
    OverflowError,
)
_LAYOUT = ("SPACES", "NEWLINE", "SEMICOLON", "COMMENT", "RULER", "STRING")
_ANCHORS = ("anchor", "meshed_at")


def identity(model: Model) -> str:
    """What must be the same to resume: the model's words and tables, but for its end time, expectations and fit.

    It is taken from the text and not from the IR, so that a later release finds the same.
    """
    digest = hashlib.sha256()
    for source in model.sources:
        declarations = parse(source).declarations
        skipped = [node for node in declarations if node.kind in ("expect", "fit")]
        settings = (s for node in declarations if node.kind == "run" for s in node.statements if s.kind == "setting")
        skipped += [setting for setting in settings if setting.children[0].name == "until"]
        outside = {offset for node in skipped for offset in range(node.start, node.end)}
        words = (token for token in lex(source.text) if token.type not in _LAYOUT and token.start_pos not in outside)
        digest.update("\n".join(words).encode())
    for values in data_of(model).values():
        digest.update(values.astype("<f8").tobytes())
    return digest.hexdigest()


def _write(file: IO[bytes], array: Any) -> None:
    array = np.asarray(array)
    np.lib.format.write_array(
        file, np.array(array.tolist(), "S") if array.dtype.kind == "T" else array, allow_pickle=False
    )


def _read(file: IO[bytes]) -> Array:
    array = np.lib.format.read_array(file, allow_pickle=False)
    return array.astype(np.dtypes.StringDType()) if array.dtype.kind == "S" else array


class Spool:
    """A keeper that holds what a run records in a temporary file, for each checkpoint to take a copy of."""

    wants_events = True

    def __init__(self, folder: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - lives as long as the run
        self.times: list[Floats] = [np.empty(0)]

    def add_frames(self, frames: Frames) -> None:
        self.times.append(frames.times)
        self.file.write(b"F")
        for part in frames:
            for array in part.values() if isinstance(part, dict) else [part]:
                _write(self.file, array)

    def add_events(self, events: Events) -> None:
        self.file.write(b"E")
        whole = joined_events([events])
        _write(self.file, events.time)
        _write(self.file, events.round)
        _write(self.file, np.array(whole[2:]))


def save(path: Path, run: Run, spool: Spool, about: Mapping[str, Any]) -> None:
    tissue = run.tissue
    arrays = {f"tissue/{name}": vars(tissue)[name] for name in (*tissue.carried, *_ANCHORS) if name in vars(tissue)}
    arrays |= {"clock": run.clock, "times": np.concatenate(spool.times)}
    if history := tissue.history:
        arrays |= {f"history/{name}": array for name, array in history.state().items()}
    if run.fields:
        arrays |= {f"fields/{name}": array for name, array in run.fields.state(tissue).items()}
    numbers = {
        "progress": {name: np.asarray(value).tolist() for name, value in asdict(run.progress).items()},
        "next_id": run.registry.next_id, "skin": float(tissue.skin), "backend": run.backend.name,
        "now": None if "now" in tissue.carried else float(tissue.now), "carried": tissue.carried,
    }  # fmt: skip
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr("checkpoint.json", json.dumps({"format": FORMAT, **about, **numbers}, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write(member, array)
        with archive.open("records", "w", force_zip64=True) as member:
            spool.file.seek(0)
            shutil.copyfileobj(spool.file, member, 2**20)


def _watch_anew(tissue: Tissue, t: float) -> None:
    """Format 1 has the signs of other atoms, for `floor` and `mod` of the clock and for periodic coordinates."""
    apart = "origin" in tissue.carried
    tissue.now = tissue.origin if apart else t
    if tissue.spec.atoms:
        with np.errstate(all="ignore"):
            signs = side(tissue.spec.atoms(0.0 if apart else t, tissue.v, tissue))
        tissue.carry(signs=signs, flurry=np.zeros(tissue.n, np.int64), last_event=np.zeros(tissue.n))


def _older_history(tissue: Tissue, index: Floats, values: Floats) -> History:
    """Before format 3, the columns were the objects, and `index` had each step's start and length from its third on."""
    tissue.carry(column=np.arange(tissue.n))
    steps = index[2 : 2 + 2 * len(values)].reshape(-1, 2)
    return History.restored(np.array([len(values)]), np.pad(steps, [(0, 0), (0, 1)])[None], values)


class Checkpoint:
    """A saved run. `about` has the options that it was begun with."""

    def __init__(self, path: Path, model: Model) -> None:
        self.path = path
        path.open("rb").close()  # a file that is missing is not damaged
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():  # before any array's header is believed
                    raise zipfile.BadZipFile
                self.about: dict[str, Any] = json.loads(archive.read("checkpoint.json"))
                if self.about["format"] not in range(1, FORMAT + 1):
                    raise fault(
                        str(path),
                        f"this checkpoint has format {self.about['format']}, from a later release",
                        "upgrade devlang",
                    )
                self.arrays = {
                    n.removesuffix(".npy"): _read(archive.open(n)) for n in archive.namelist() if n.endswith(".npy")
                }
            same_model = self.about["identity"] == identity(model)
        except _DAMAGE:
            raise self._damaged() from None
        if not same_model:
            raise fault(
                str(path),
                "this checkpoint is of another model, or the model has changed",
                "resume it with the model as it was; only `until` may differ",
            )

    def _damaged(self) -> ModelError:
        return fault(
            str(self.path), "this is not a checkpoint, or it is damaged", "name a file that `run --checkpoint` wrote"
        )

    def _part(self, folder: str) -> dict[str, Array]:
        return {name.partition("/")[2]: array for name, array in self.arrays.items() if name.startswith(f"{folder}/")}

    def restore(self, run: Run) -> None:
        """Put a run that has just begun where this one was, and tell its keepers all that was recorded."""
        about, arrays = self.about, self.arrays
        progress, recorder, last = Progress(**about["progress"]), run.recorder, arrays["times"].max(initial=-np.inf)
        if max(last, arrays["clock"][TIME], progress.reached) > run.settings.horizon + 3 * slack(run.settings.horizon):
            raise fault(str(self.path), "this checkpoint is already past the end of the run", "give a later `--until`")
        tissue = run.tissue.take(np.arange(0))
        tissue.carried, tissue.n, tissue.skin, tissue.now, tissue.phase = (
            tuple(about["carried"]),
            len(arrays["tissue/id"]),
            about["skin"],
            about["now"],
            1.0,
        )
        vars(tissue).update(self._part("tissue"))
        tissue.space.refresh(tissue)
        if tissue.history:
            tissue.history = (
                History.restored(**self._part("history"))
                if about["format"] > 2
                else _older_history(tissue, **self._part("history"))
            )
        if run.fields:
            run.fields.restore(self._part("fields"), tissue)
        if about["format"] == 1:
            _watch_anew(tissue, float(arrays["clock"][TIME]))
        run.tissue, run.progress, run.clock[:], run.registry.next_id = (
            tissue,
            progress,
            arrays["clock"],
            about["next_id"],
        )
        recorder.done, recorder.last = len(recorder.due(last + 2 * slack(last))) if len(arrays["times"]) else 0, last
        # The end of the earlier run is left out if an unbroken one would not have recorded it.
        wanted = recorder.times[: recorder.done]
        nearest = np.append(arrays["times"], np.inf)[arrays["times"].searchsorted(wanted - slack(wanted))]
        kept = nearest if (nearest <= wanted + slack(wanted)).all() and not progress.stopped else arrays["times"]
        for item in self._records(recorder.extras, [field.name for field in tissue.spec.fields]):
            if isinstance(item, Events):
                recorder.note(item)
            elif (chosen := np.isin(item.times, kept)).any():
                for keeper in recorder.keepers:
                    keeper.add_frames(item.only(chosen))

    def _records(self, extras: Sequence[str], fields: Sequence[str]) -> Iterator[Frames | Events]:
        try:
            with zipfile.ZipFile(self.path) as archive, archive.open("records") as file:
                while mark := file.read(1):
                    if mark == b"E":
                        time, number = _read(file), _read(file)
                        yield Events(
                            time if time.ndim else time.item(), number if number.ndim else number.item(), *_read(file)
                        )
                    else:
                        head = [_read(file) for _ in range(5)]
                        columns = {name: _read(file) for name in extras}
                        yield Frames(
                            head[0],
                            head[1],
                            head[2],
                            head[3],
                            head[4],
                            columns,
                            _read(file),
                            {n: _read(file) for n in fields},
                        )
        except _DAMAGE:
            raise self._damaged() from None
