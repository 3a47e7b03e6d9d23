"""What the `leaderboard` and `layers` charts show of each metric."""

from dataclasses import replace
from typing import NamedTuple

from morphdb.commands import leaderboard_metrics


class MetricDisplay(NamedTuple):
    metric: leaderboard_metrics.Metric
    measures: tuple[str, ...]  # a panel each; the first decides the rank
    raw_measure: str  # the measure that is drawn with the controls and the spelling baseline
    controls: dict[str, str]  # label by column
    note: str

    @property
    def test_sets(self) -> str:
        """An SQL relation with one row per test set and model. The main `test_set` is NULL."""
        main = f"FROM {self.metric.view} WHERE test_set IS NULL"
        return f"({main} UNION ALL BY NAME FROM {self.metric.held_out_view})"


UNTRAINED_LABEL = "untrained baseline"
SPELLING_LABEL = "spelling baseline"
ANALOGY_NOTE = (
    "Score is the share of derived words that the mean offset finds. A model's spelling control is"
    " a random table that is as sensitive to spelling as the model; its untrained baseline has the"
    " same tokens and random weights. The spelling baseline only counts letters."
)
ANALOGY = MetricDisplay(
    metric=leaderboard_metrics.ANALOGY,
    measures=("learned", "score"),
    raw_measure="score",
    controls={"lookalike_score": "spelling control", "twin_score": UNTRAINED_LABEL},
    note=f"{ANALOGY_NOTE} Learned is the score beyond the higher control, and is negative if that"
    " control scores more.",
)
SINGLE_RELATION = ANALOGY._replace(
    metric=replace(
        ANALOGY.metric, view="leaderboard_relations", held_out_view="held_out_relations"
    ),
    measures=("score",),
    note=ANALOGY_NOTE,
)
PROBE = MetricDisplay(
    metric=leaderboard_metrics.PROBE,
    measures=("accuracy", "error_reduction"),
    raw_measure="accuracy",
    controls={"untrained_accuracy": UNTRAINED_LABEL},
    note="Accuracy is that of a linear classifier on a token's vector, averaged over the tasks."
    " The spelling baseline is the same classifier on the word's letters; an untrained baseline has"
    " a model's tokens and random weights. Error reduction is the share of the spelling baseline's"
    " errors that go when the model's vectors are added to it.",
)
METRIC_DISPLAYS = {"probe": PROBE, "analogy": ANALOGY}
