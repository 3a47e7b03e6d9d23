"""A synthetic treebank and probe items, in which the sources of each label are known.

A noun's Number is in its suffix, its Gender belongs to its lemma and is not in its spelling, and
its Case is only in the preceding word, so that most forms are ambiguous.
"""

import numpy as np
import polars as pl
from support.synthetic import make_roots

LEMMAS = make_roots(120)
GENDERS = dict(zip(LEMMAS, np.random.default_rng(7).choice(["Fem", "Masc"], 120), strict=True))
SUFFIXES = {"Sing": "", "Plur": "s"}
ARTICLES = {"Nom": "the", "Acc": "a"}


def write_treebank(path, sentence_count=120, *, has_lemmas=True):
    """Write sentences of four articles and nouns each, and return `path`."""
    rng, lines = np.random.default_rng(0), []
    for _ in range(sentence_count):
        rows = []
        for _ in range(4):
            lemma, number, case = (rng.choice(list(keys)) for keys in (LEMMAS, SUFFIXES, ARTICLES))
            features = f"Case={case}|Gender={GENDERS[lemma]}|Number={number}"
            rows.append((ARTICLES[case], "the", "DET", "_"))
            rows.append((lemma + SUFFIXES[number], lemma, "NOUN", features))
        lines += [
            f"{index}\t{form}\t{lemma if has_lemmas else '_'}\t{tag}\t_\t{features}\t0\t_\t_\t_"
            for index, (form, lemma, tag, features) in enumerate(rows, 1)
        ]
        lines.append("")
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def create_tag_vectors(seed=0, noise=0.1, dim=12):
    """Return (words, vectors) of the treebank's nouns. Two dimensions are Gender and Number."""
    words = [lemma + suffix for lemma in LEMMAS for suffix in SUFFIXES.values()]
    vectors = noise * np.random.default_rng(seed).normal(size=(len(words), dim))
    vectors[:, 0] += np.repeat([GENDERS[lemma] == "Fem" for lemma in LEMMAS], 2)
    vectors[1::2, 1] += 1
    return words, vectors.astype(np.float32)


def create_token_rows(words, labels, lemmas=None, splits=None, task="task"):
    """Return rows of `probe_tokens` for one task, in which token i is `words[i]`."""
    columns = {"word": words, "label": labels, "lemma": lemmas, "split": splits}
    frame = pl.DataFrame({name: pl.Series([None] * len(words) if values is None else values)
                          for name, values in columns.items()})  # fmt: skip
    return frame.cast(pl.String).with_row_index("token").with_columns(task=pl.lit(task))
