"""Placebo relations between a real model's words, which should not get the verdict `direction`."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import wordfreq

from morphdb import Database
from morphdb.metrics.neighbours import find_nearest_rows

MAX_CANDIDATE_ROW, FREQUENT_WORD_COUNT, NEIGHBOUR_COUNT = 60_000, 10_000, 40
RELATION_SIZES = [20, 30, 50, 100] * 5  # pairs in each relation of a neighbour placebo
MIN_REAL_PAIRS = 20
LANGUAGE_WITHOUT_FREQUENCIES = "la"  # wordfreq has no Latin
SUFFIX_LETTERS = {"en": "denrsy", "de": "demnrst"}  # letters that are real suffixes
COLUMNS = ["relation", "root", "derived"]


def build_neighbour_placebos(
    words: list[str], vectors: np.ndarray, roots: np.ndarray, language: str
) -> dict[str, pl.DataFrame]:
    """Pair each of `roots` with its nearest unrelated word that is rarer, longer or both."""
    frequencies = wordfreq.get_frequency_dict(language)
    surprisals = [-np.log10(frequencies.get(word.casefold(), 1e-8)) for word in words]

    def is_rarer(root: int, row: int) -> bool:
        return surprisals[row] > surprisals[root] + 1

    def is_longer(root: int, row: int) -> bool:
        return len(words[row]) >= len(words[root]) + 3

    def is_unrelated(root: int, row: int) -> bool:
        has_same_case = words[root].islower() == words[row].islower()
        left, right = words[root].lower(), words[row].lower()
        overlaps = left[:3] == right[:3] or left[:4] in right or right[:4] in left
        return has_same_case and not overlaps

    conditions_by_kind = {
        "rarer": (is_rarer, is_unrelated),
        "longer": (is_longer, is_unrelated),
        "rarer and longer": (is_rarer, is_longer, is_unrelated),
    }
    neighbours, _ = find_nearest_rows(vectors[roots], np.array_split(vectors, 20), NEIGHBOUR_COUNT)
    relations = np.repeat(np.arange(len(RELATION_SIZES)), RELATION_SIZES).astype(str).tolist()
    placebos = {}
    for kind, conditions in conditions_by_kind.items():
        pairs = []
        for root, rows in zip(roots, neighbours, strict=True):
            matches = (row for row in rows if all(check(root, row) for check in conditions))
            if (row := next(matches, None)) is not None:
                pairs.append((words[root], words[row]))
        triples = [(relation, *pair) for relation, pair in zip(relations, pairs, strict=False)]
        placebos[kind] = pl.DataFrame(triples, COLUMNS, orient="row")
    return placebos


def build_letter_placebos(words: list[str], language: str) -> pl.DataFrame:
    """Return pairs that differ by a letter that is not an affix: ring/bring, ban/bank.

    Only a word's first case variant is used; otherwise `H-` would always derive a German noun.
    """
    forms = {word.lower(): word for word in reversed(words)}
    rows = [(f"{key[0]}-", forms[key[1:]], forms[key]) for key in forms if key[1:] in forms]
    rows += [
        (f"-{key[-1]}", forms[key[:-1]], forms[key])
        for key in forms
        if key[:-1] in forms and key[-1] not in SUFFIX_LETTERS[language]
    ]
    sizes = Counter(row[0] for row in rows)
    return pl.DataFrame([row for row in rows if sizes[row[0]] >= 10], COLUMNS, orient="row")


def count_direction_verdicts(
    model: str, real_pair_paths: Sequence[str], language: str, directory: Path
) -> pl.DataFrame:
    """Return `frequency, kind, n_direction, n`, with and without wordfreq's frequencies."""
    directory = Path(tempfile.mkdtemp(dir=directory))
    options = {"rule": "none", "solvers": "nearest"}
    db = Database(directory / "full.duckdb")
    name = db.ingest(model, language=language, pairs=real_pair_paths, **options)["model"][0]
    words, vectors = db.vectors(name)
    real = db.sql("SELECT relation, root_word AS root, derived_word AS derived FROM pair_norms")
    db.path.unlink()

    # Placebos use alphabetic words that are frequent or in the model's first rows.
    frequent_words = set(wordfreq.top_n_list(language, FREQUENT_WORD_COUNT))
    candidate_rows = [
        row
        for row, word in enumerate(words)
        if (word in frequent_words or row < MAX_CANDIDATE_ROW) and len(word) > 2 and word.isalpha()
        if word.islower() or (language == "de" and word.istitle())
    ]
    candidates = [words[row] for row in candidate_rows]
    roots = [index for index, word in enumerate(candidates) if word.casefold() in frequent_words]
    sample = np.random.default_rng(0).permutation(roots)[: 3 * sum(RELATION_SIZES)]
    pair_sets = build_neighbour_placebos(candidates, vectors[candidate_rows], sample, language)
    pair_sets["letters"] = build_letter_placebos([candidates[index] for index in roots], language)
    pair_sets["real"] = real.filter(pl.len().over("relation") >= MIN_REAL_PAIRS)
    pair_sets = {kind: pairs for kind, pairs in pair_sets.items() if len(pairs)}

    # The verdict `direction` needs no search of the full model, so unused rows are dropped.
    used_words = frequent_words.union(
        *(pairs[side] for pairs in pair_sets.values() for side in COLUMNS[1:])
    )
    rows = [*range(min(FREQUENT_WORD_COUNT, len(words))), *(candidate_rows[i] for i in roots)]
    rows = np.union1d(rows, [row for row, word in enumerate(words) if word in used_words])
    reduced_model = {name: ([words[row] for row in rows], vectors[rows])}
    tables = []
    for title, code in ("with wordfreq", language), ("without", LANGUAGE_WITHOUT_FREQUENCIES):
        db = Database(directory / f"{code}.duckdb")
        db.ingest(reduced_model, language=code, pairs=pair_sets, **options)
        counts = db.sql(
            "SELECT pair_set AS kind, count(*) FILTER (verdict IN ('direction', 'analogy')) "
            "AS n_direction, count(*) AS n FROM affix_verdicts WHERE verdict != 'too few pairs' "
            "GROUP BY pair_set ORDER BY pair_set = 'real', pair_set"
        )
        tables.append(counts.select(pl.lit(title).alias("frequency"), pl.all()))
    return pl.concat(tables)
