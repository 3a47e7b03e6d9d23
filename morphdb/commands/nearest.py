"""The `analogy` and `neighbours` commands: nearest-word queries on stored models."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from morphdb.commands.names import resolve_language, resolve_models
from morphdb.datasets.language_codes import normalize_language_code
from morphdb.datasets.orthography import normalize_nfc
from morphdb.errors import MorphDBError, validate_integer
from morphdb.metrics.neighbours import find_nearest_rows
from morphdb.metrics.vectors import MISSING, normalize_vectors
from morphdb.models.embedding import Array
from morphdb.pipeline.stored_model import StoredModel
from morphdb.progress import Progress
from morphdb.storage.scripts import load_query
from morphdb.storage.study import Study

type Questions = Sequence[Sequence[str]]  # all (a, b, c) for 3CosAdd, or all (word,) for neighbours
type ModelNames = str | Sequence[str] | None

ANSWER_SCHEMA = {"question": int, "rank": int, "word": str, "score": float, "is_input": bool}
EXTRA_NEIGHBOURS = 8  # to replace the query word, and its case variants under --ignore-case


def solve_analogy(
    study: Study, question: Sequence[str], *, top: int, models: ModelNames, language: str | None
) -> pl.DataFrame:
    """Return `model, rank, word, score, is_input` of each model's `top` answers to (a, b, c)."""
    top = validate_integer("top", top, 1)
    return _query_models(study, [question], top, models, language).drop("question", "language")


def find_neighbours(
    study: Study, words: Sequence[str], *, top: int, models: ModelNames, language: str | None
) -> pl.DataFrame:
    """Return `model, word, rank, neighbour, cosine, tags` of each word's `top` neighbours."""
    top = validate_integer("top", top, 1)
    if not words:
        raise MorphDBError("`neighbours` needs at least one word.")
    questions = [[word] for word in words]
    answers = _query_models(study, questions, top + EXTRA_NEIGHBOURS, models, language)
    answers = answers.filter(~pl.col("is_input"))
    frames = [answers.clear().with_columns(tags=pl.lit(None, pl.String))]
    for (code,), rows in answers.group_by("language", maintain_order=True):
        tags = study.store.fetch_frame(load_query("word_tags"), code, rows["word"].to_list())
        frames.append(rows.join(tags, "word", "left", maintain_order="left"))
    neighbours = pl.concat(frames).select(
        "model",
        word=pl.lit(pl.Series(words, dtype=pl.String)).gather(pl.col("question")),
        rank=pl.int_range(1, pl.len() + 1).over("model", "question"),
        neighbour="word",
        cosine="score",
        tags="tags",
    )
    return neighbours.filter(pl.col("rank") <= top)


def find_nearest_words(
    study: Study, model: StoredModel, questions: Questions, top: int
) -> tuple[pl.DataFrame, list[str]]:
    """Return the `top` answers to each question (ANSWER_SCHEMA), and the quoted missing words.

    A question that contains a word without a vector has no rows.
    """
    view = model.create_full_view()
    index, shape = view.index, (len(questions), len(questions[0]))
    words = pl.Series([normalize_nfc(str(word)) for question in questions for word in question])
    words = model.normalize_spelling(words)
    rows = index.find_rows(words)
    vectors = np.zeros((len(rows), model.record.dim), np.float32)
    vectors[rows != MISSING] = view.get_vectors(rows[rows != MISSING])
    missing_words = words.filter(rows == MISSING).unique(maintain_order=True)
    for word, vector in _encode_new_words(study, model, missing_words).items():
        vectors[(words == word).to_numpy()] = vector
        missing_words = missing_words.filter(missing_words != word)

    is_missing = words.is_in(missing_words.implode()).to_numpy().reshape(shape)
    answers = []
    if answerable := np.flatnonzero(~is_missing.any(axis=1)).tolist():
        inputs = normalize_vectors(vectors).reshape(*shape, -1)[answerable]
        queries = inputs[:, 1] - inputs[:, 0] + inputs[:, 2] if shape[1] == 3 else inputs[:, 0]
        nearest = find_nearest_rows(queries, view.iter_blocks(), top)
        for question_index, best_rows, scores in zip(answerable, *nearest, strict=True):
            input_rows = np.setdiff1d(rows.reshape(shape)[question_index], [MISSING])
            is_input = np.isin(index.groups[best_rows], index.groups[input_rows])
            columns = index.words.gather(best_rows), scores.tolist(), is_input.tolist()
            for rank, answer in enumerate(zip(*columns, strict=True), 1):
                answers.append((question_index, rank, *answer))

    descriptions = []
    if len(missing_words):
        case_variants = index.words.gather(index.find_rows_ignoring_case(missing_words))
        for word, variant in zip(missing_words, case_variants, strict=True):
            descriptions.append(f"{word!r} (it has {variant!r})" if variant else repr(word))
    return pl.DataFrame(answers, ANSWER_SCHEMA, orient="row"), descriptions


def _encode_new_words(study: Study, model: StoredModel, words: pl.Series) -> dict[str, Array]:
    """Return the vectors that the model's encoder, if any, computes for `words`. Store nothing."""
    spec, vectors = model.record.encoder_spec, dict[str, Array]()
    if spec and len(words):
        try:
            encoder = model.open_encoder()
            for batch in encoder.encode_words(words.to_list(), [spec.output], Progress()):
                standardized = model.standardize(batch.vectors[spec.output])
                vectors.update(zip(batch.words, standardized, strict=True))
        except MorphDBError as error:
            study.progress.say(f"{model.name} can't encode words outside the study. {error}")
    return vectors


def _query_models(
    study: Study, questions: Questions, top: int, models: ModelNames, language: str | None
) -> pl.DataFrame:
    """Return the answers of the selected models, with the columns `model` and `language` added."""
    language = normalize_language_code(str(language)) if language else None
    names = resolve_models(study, models)
    frames, warnings = [], []
    for name in names if models else study.models.list_names(language):
        if language:
            code = resolve_language(study, name, language)
        else:
            words = [str(word).lower() for question in questions for word in question]
            code = study.store.fetch_value(load_query("best_matching_language"), name, words)
        model = StoredModel(study, name, code)
        answers, missing_words = find_nearest_words(study, model, questions, top)
        frames.append(answers.select(pl.lit(name).alias("model"), pl.all(), language=pl.lit(code)))
        for run in study.results.list_runs(task="baseline", model=name, language=code):
            if run.warning:
                warnings.append(f"{run.warning} The answers of {name} are therefore unreliable.")
        if missing_words:
            warnings.append(f"{name} lacks {', '.join(missing_words)}.")
    if not any(map(len, frames)):
        scope = f" in {language}" if language else ""
        required = "all three words" if len(questions[0]) == 3 else "any of the words"
        raise MorphDBError(f"No model{scope} has {required}. {' '.join(warnings)}")
    for warning in warnings:
        study.progress.say(warning)
    return pl.concat(frames)
