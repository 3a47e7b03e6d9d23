"""The split into training data and a held-out tenth of the lemmas, for `train` and `adapt`."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from morphdb.datasets.lexicon import Lexicon
from morphdb.datasets.orthography import fold_case
from morphdb.models.metadata import TrainingData

HELD_OUT_MODULUS = 10


def is_held_out(lemma: str) -> bool:
    """Decide by hash and not by seed, so that all models have the same held-out words."""
    digest = hashlib.sha256(fold_case(lemma).encode()).digest()
    return int.from_bytes(digest[:8]) % HELD_OUT_MODULUS == 0


def find_held_out_words(
    word_lemmas: Iterable[tuple[str, str | None]], pairs: Iterable[tuple[str, str]] = ()
) -> set[str]:
    """Return the held-out words of `word_lemmas` and of the (root, derived) `pairs`.

    A word is held out, in every letter case, if any of its lemmas is. A word without a lemma is
    held out if any of its roots is. A word with neither counts as its own lemma.
    """
    spellings, lemmas, derived_keys = defaultdict(set), defaultdict(set), defaultdict(set)
    for word, lemma in word_lemmas:
        spellings[fold_case(word)].add(word)
        if lemma is not None:
            lemmas[fold_case(word)].add(lemma)
    for root, derived in pairs:
        root_key, derived_key = fold_case(root), fold_case(derived)
        spellings[root_key].add(root)
        spellings[derived_key].add(derived)
        if derived_key not in lemmas and derived_key != root_key:
            derived_keys[root_key].add(derived_key)

    is_lemma_held_out = cache(is_held_out)
    base_keys = spellings.keys() - set().union(*derived_keys.values())
    held_out = {key for key in base_keys if any(map(is_lemma_held_out, lemmas.get(key, [key])))}
    frontier = held_out
    while frontier := {key for root_key in frontier for key in derived_keys[root_key]} - held_out:
        held_out = held_out | frontier
    return {word for key in held_out for word in spellings[key]}


@dataclass(frozen=True, kw_only=True)
class TrainingSplit:
    """The lexicons and pair sets without their held-out words."""

    tags: list[pl.DataFrame]  # `word, tag, count`, one frame per lexicon
    relation_tags: pl.DataFrame  # the same columns; a derived word's tag is its relation
    related_words: pl.DataFrame  # `word` and `relative` are a pair, or share a lemma
    training_data: TrainingData


def build_training_split(
    lexicons: Sequence[Lexicon], pair_sets: Sequence[pl.DataFrame]
) -> TrainingSplit:
    pairs = _merge_frames(pair_sets, "root", "derived", "relation")
    lemmas = _merge_frames([lexicon.lemmas for lexicon in lexicons], "word", "lemma")
    words = _merge_frames([lexicon.tags for lexicon in lexicons], "word")["word"]
    held_out = find_held_out_words(
        [*lemmas.iter_rows(), *((word, None) for word in words)], pairs["root", "derived"].rows()
    )

    def drop_held_out(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
        return frame.filter(~pl.col(column).is_in(list(held_out)) for column in columns)

    pairs = drop_held_out(pairs, "root", "derived").filter(pl.col("root") != pl.col("derived"))
    lemmas = drop_held_out(lemmas, "word")
    tags = [drop_held_out(lexicon.tags, "word") for lexicon in lexicons]
    roots = pairs.join(pairs, left_on="root", right_on="derived", how="anti")
    derived_tags = pairs.select(word="derived", tag="derived|" + pl.col("relation"))
    relation_tags = pl.concat([derived_tags, roots.select(word="root", tag=pl.lit("root"))])
    # All pairs of forms would be quadratic, so link each to its lemma's shortest and next form.
    form = pl.col("word")
    forms = lemmas.sort(form.str.len_chars(), form)
    links = [
        pairs.select(word="root", relative="derived"),
        forms.select(word=form.first().over("lemma"), relative=form),
        forms.sort(form).select(word=form.shift().over("lemma"), relative=form),
    ]
    # A pair reveals as much about a word's form as a tag does, so its words count as tagged.
    tagged_words = frozenset(_merge_frames([*tags, lemmas, relation_tags], "word")["word"])
    return TrainingSplit(
        tags=tags,
        relation_tags=relation_tags.with_columns(count=1),
        related_words=pl.concat(links).filter(pl.col("word") != pl.col("relative")).unique(),
        training_data=TrainingData(tagged_words, frozenset(pairs["root", "derived"].rows())),
    )


def _merge_frames(frames: Sequence[pl.DataFrame], *columns: str) -> pl.DataFrame:
    empty = pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    return pl.concat([empty, *(frame.select(columns) for frame in frames)]).unique()
