"""Labelled tokens in their sentences, on which the probe is trained and tested."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

from morphdb.datasets.tables import build_frame

if TYPE_CHECKING:
    import polars as pl


class LabelledToken(NamedTuple):
    """One token in one task. Equal values of the first four fields denote the same token."""

    sentence_key: int  # an index into the sentences that are passed with the token
    start_offset: int
    end_offset: int
    ordinal: int  # distinguishes tokens that have the same span
    task: str
    word: str
    lemma: str | None
    label: str
    split: str | None


@dataclass(frozen=True)
class ProbeSet:
    """The frames have the columns of the tables `probe_sentences` and `probe_tokens`."""

    sentences: pl.DataFrame
    tokens: pl.DataFrame
    notes: Sequence[str] = ()

    @classmethod
    def from_tokens(
        cls, sentences: Sequence[str], tokens: Iterable[LabelledToken], notes: Sequence[str]
    ) -> Self:
        """Number the tokens in reading order, and drop the `sentences` that have no token."""
        import polars as pl

        names = LabelledToken._fields
        key_names = names[:4]
        schema = dict.fromkeys(names, str) | dict.fromkeys(key_names, int)
        rows = build_frame(tokens, **schema).with_columns(
            token=pl.struct(key_names).rank("dense").cast(pl.Int64) - 1,
            sentence_index=pl.col("sentence_key").rank("dense").cast(pl.Int64) - 1,
        )
        texts = pl.Series("sentence", sentences).gather(rows["sentence_key"].unique().sort())
        return cls(
            texts.to_frame().with_row_index("sentence_index"),
            rows.drop("sentence_key", "ordinal").sort("task", "token"),
            notes,
        )
