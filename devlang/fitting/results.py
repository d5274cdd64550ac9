"""What `score`, `fit` and `sweep` return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

lazy import pandas as pd

from devlang.diagnostics import Diagnostic, fault
from devlang.fitting.tables import data_frame, joined, write_table
from devlang.runtime.tables import Columns
lazy from devlang.plots.fitting import draw

if TYPE_CHECKING:
    from devlang.fitting.method import Method
    from devlang.model import Model

Ending = Literal["starts", "time", "target", "interrupt", "workers"]


class _Drawn:
    def plot(self: Any, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw this result; by default in the way that suits it."""

        return draw(self, kind, ax=ax, **options)

    def _html(self, table: pd.DataFrame, notes: Sequence[str] = ()) -> str:
        paragraphs = "".join(f"<p>{escape(text)}</p>" for text in (repr(self)[1:-1], *notes))
        return paragraphs + table.to_html(escape=True, index=False, max_rows=60)


@dataclass(repr=False, eq=False)
class Score(_Drawn):
    """How far a model is from its data. `residual` is weighted, and `rms` is not. `states` are the model's."""

    residual: float
    penalty: float
    rms: float
    points: int
    states: Sequence[str]
    _residual_columns: Callable[[], Columns]

    @property
    def cost(self) -> float:
        return self.residual + self.penalty

    @cached_property
    def residuals(self) -> pd.DataFrame:
        """A row for each observed value.

        The columns are `file`, `variant`, `time`, the data's other keys (of `x`, `y`, `z`, `index`, `lineage`,
        `type`), `name`, `data`, `model`, `weight` and `residual`, which is model − data.
        """
        return data_frame(self._residual_columns())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_residual_columns": partial(dict, self._residual_columns())}

    def save_residuals(self, path: str | Path) -> None:
        write_table(path, [self._residual_columns()])

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("cost", "residual", "penalty", "rms", "points")}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: cost {self.cost:.8g}, rms {self.rms:.6g}, {self.points:,} points>"

    def _repr_html_(self) -> str:
        return self._html(self.residuals)


@dataclass(frozen=True)
class Estimate:
    """A fitted value, and what can be believed of it.

    `error` is the linearised standard error, or NaN if the data give none, and `interval` holds 95% of the
    bootstrap's fits. For a connection, `positive` and `negative` count the good fits that give it each sign.
    """

    address: str
    value: float
    low: float
    high: float
    at_bound: bool
    identifiable: bool
    error: float
    interval: tuple[float, float] | None = None
    target: str | None = None
    regulator: str | None = None
    positive: int = 0
    negative: int = 0


@dataclass(repr=False, eq=False)
class FitResult(Score):
    """The best fit found. `model` is the given one with the fitted numbers written in.

    `good` counts the starts that ended near the best cost. `ended` says what stopped the search.
    """

    model: Model
    fitted: Sequence[Estimate]
    method: Method
    starts: int
    failed: int
    good: int
    evaluations: int
    ended: Ending
    notes: Sequence[str]
    _ensemble_columns: Columns

    @property
    def parameters(self) -> dict[str, float]:
        return {estimate.address: estimate.value for estimate in self.fitted}

    @cached_property
    def ensemble(self) -> pd.DataFrame:
        """A row for each start that did not fail, best first: `start`, `cost`, `good`, then each address."""
        return data_frame(self._ensemble_columns)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """A row for each free parameter, with the fields of `Estimate`."""

        return pd.DataFrame(map(vars, self.fitted))

    @cached_property
    def signs(self) -> pd.DataFrame:
        """A row for each free connection.

        The columns are `address`, `target`, `regulator`, `value`, `positive`, `negative` and `agreement`, which
        is the share of the good fits that have the best one's sign.
        """
        table = self.estimates.dropna(subset="target").reset_index(drop=True)
        agreeing = table["positive"].where(table["value"] > 0, table["negative"])
        return table[["address", "target", "regulator", "value", "positive", "negative"]].assign(
            agreement=agreeing / self.good
        )

    def save_ensemble(self, path: str | Path) -> None:
        write_table(path, [self._ensemble_columns])

    def to_dict(self) -> dict[str, Any]:
        facts = ("parameters", "method", "starts", "failed", "good", "evaluations", "ended", "notes")
        return {
            **super().to_dict(),
            **{name: getattr(self, name) for name in facts},
            "at_bound": [e.address for e in self.fitted if e.at_bound],
            "not_identifiable": [e.address for e in self.fitted if not e.identifiable],
            "errors": {e.address: e.error for e in self.fitted if e.error < float("inf")},
            "intervals": {e.address: e.interval for e in self.fitted if e.interval},
            "signs": {e.address: {"positive": e.positive, "negative": e.negative} for e in self.fitted if e.target},
        }

    def _repr_html_(self) -> str:
        return self._html(self.estimates.dropna(axis="columns", how="all"), self.notes)


@dataclass(repr=False, eq=False)
class Sweep(_Drawn):
    """Many runs in one table.

    `labels` are the columns that tell the runs apart: `run`, the `swept` addresses, then `seed` and `knockout`
    where those vary. The `quantities` are the measures, the states or a network's statistics. `failures` has the
    fault of each run that is left out.
    """

    kind: Literal["measures", "trajectories", "statistics"]
    swept: Sequence[str]
    labels: Sequence[str]
    quantities: Sequence[str]
    provenance: Mapping[str, Any]
    runs: int = 0
    failures: dict[int, Diagnostic] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    interrupted: bool = False
    batches: list[Columns] = field(default_factory=list)

    @cached_property
    def table(self) -> pd.DataFrame:
        return data_frame(joined(self._kept()))

    def to_pandas(self) -> pd.DataFrame:
        return self.table

    def save(self, path: str | Path) -> None:
        """Write the table as CSV or Parquet."""
        write_table(path, self._kept(), self.provenance)

    def _kept(self) -> list[Columns]:
        if not self.batches:
            raise fault(None, "this sweep kept no rows in memory", "read its file, or sweep with `keep=True`")
        return self.batches

    def __repr__(self) -> str:
        return f"<Sweep: {self.kind} of {self.runs:,} runs, of which {len(self.failures):,} failed>"

    def _repr_html_(self) -> str:
        return self._html(self.table, self.notes) if self.batches else f"<p>{escape(repr(self))}</p>"
