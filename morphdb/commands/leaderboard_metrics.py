"""The metrics that rank models, and the views that hold each one's results."""

from dataclasses import dataclass
from typing import Any

from morphdb.errors import create_unknown_name_error
from morphdb.storage.dataset_kinds import PAIR_SETS, PROBE_SETS, DatasetKind


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str  # the value of --metric
    dataset_kind: DatasetKind[Any]
    item_noun: str  # what the column `n_<item_noun>s` of the views counts
    sort_columns: tuple[str, ...]  # higher is better; the first decides the rank
    view: str
    differences_view: str
    held_out_view: str
    held_out_differences_view: str
    requirement: str  # what a study needs for this ranking, and how to add it

    @property
    def dataset_column(self) -> str:
        return self.dataset_kind.name_column

    @property
    def score_column(self) -> str:
        return self.sort_columns[0]

    @property
    def count_column(self) -> str:
        return f"n_{self.item_noun}s"


PROBE = Metric(
    name="probe",
    dataset_kind=PROBE_SETS,
    item_noun="token",
    sort_columns=("accuracy",),
    view="probe_leaderboard",
    differences_view="probe_differences",
    held_out_view="probe_held_out_leaderboard",
    held_out_differences_view="probe_held_out_differences",
    requirement="the probe needs tagged sentences. Add them with `ingest --treebank` or `--probe`",
)
ANALOGY = Metric(
    name="analogy",
    dataset_kind=PAIR_SETS,
    item_noun="pair",
    sort_columns=("learned", "score"),
    view="leaderboard",
    differences_view="leaderboard_differences",
    held_out_view="held_out_leaderboard",
    held_out_differences_view="held_out_differences",
    requirement="analogies need a relation of at least ten pairs. Add pairs with "
    "`ingest --treebank`, `--pairs` or `--contrasts`",
)
METRICS_BY_NAME = {metric.name: metric for metric in (PROBE, ANALOGY)}


def get_metric(name: str) -> Metric:
    if name not in METRICS_BY_NAME:
        raise create_unknown_name_error("metric", name, METRICS_BY_NAME)
    return METRICS_BY_NAME[name]
