"""The `reproduce` command: check each claim of the analogy paper against a study's results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import polars as pl

from morphdb.commands import paper_claims as paper
from morphdb.commands.names import resolve_models
from morphdb.commands.nearest import find_nearest_words
from morphdb.commands.paper_claims import AnalogyQuestion, Claim
from morphdb.datasets.pair_set import MIN_PAIRS
from morphdb.errors import MorphDBError, create_unknown_name_error
from morphdb.metrics.offsets import find_closest_offsets
from morphdb.pipeline.stored_model import StoredModel
from morphdb.settings import RULES
from morphdb.storage.scripts import load_query
from morphdb.storage.study import Study

CLOSEST_COUNT, CANDIDATE_COUNT = 10, 20
SCHEMA = {
    **dict.fromkeys(["section", "claim", "model", "measured"], pl.String()),
    "holds": pl.Boolean(),
    "details": pl.List(pl.String),
}
CORRELATIONS = "SELECT *, model_a AS model FROM rank_agreement WHERE spearman_low IS NOT NULL"


@dataclass(frozen=True)
class ClaimContext:
    """The English model and pair set on which claims are checked."""

    study: Study
    model: str
    pair_set: str

    def fetch_results(self, query: str) -> pl.DataFrame:
        """Return the rows of `query` for this model and pair set."""
        query = f"FROM ({query}) WHERE language = 'en' AND model = ? AND pair_set = ?"
        return self.study.store.fetch_frame(query, self.model, self.pair_set)


@dataclass(frozen=True)
class ClaimResult:
    claim: Claim
    model: str
    measured: str
    holds: bool | None = None  # None if the study lacks the data to decide
    details: Sequence[str] = ()


def reproduce_paper(
    study: Study, *, models: str | Sequence[str] | None, pair_set: str | None
) -> pl.DataFrame:
    """Return one row of SCHEMA per claim and English model, in the order of the paper."""
    english_models = study.models.list_names("en")
    names = [name for name in resolve_models(study, models) if name in english_models]
    if not names:
        raise MorphDBError("The paper is about English, but no selected model is in language 'en'.")
    pair_set = _resolve_pair_set(study, pair_set)
    contexts = [ClaimContext(study, name, pair_set) for name in names]
    results: list[ClaimResult] = []
    for context in contexts:
        study.progress.step(f"Checking {context.model}", 0, None)
        for check in _check_questions, _check_accuracy, _check_offsets, _check_ranks:
            results += check(context)
    results += _check_agreement(contexts)
    results.sort(key=lambda result: list(Claim).index(result.claim))
    rows = [
        (*row.claim.value, row.model, row.measured, row.holds, [*row.details]) for row in results
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def _resolve_pair_set(study: Study, requested: str | None) -> str:
    query = "SELECT pair_set FROM pair_sets WHERE language = 'en' ORDER BY ALL"
    if not (pair_sets := study.store.fetch_column(query)):
        raise MorphDBError("The study has no English pairs. Run `ingest --rule literal`.")
    name = requested or next(name for name in (*RULES, *pair_sets) if name in pair_sets)
    if name not in pair_sets:
        raise create_unknown_name_error("pair set", name, pair_sets)
    if name != "literal":
        study.progress.say(f"Using the {name} pairs. The paper's come from `--rule literal`.")
    return name


def _check_questions(context: ClaimContext) -> Iterator[ClaimResult]:
    """Yield the results for the analogy questions of Tables 1 and 2."""
    model = StoredModel(context.study, context.model, "en")
    closest = _list_closest_questions(context, model)
    answers = _solve_questions(context.study, model, paper.TABLE_1 + paper.TABLE_2 + closest)
    tables = {Claim.SEMANTIC: paper.TABLE_1, Claim.LISTED: paper.TABLE_2, Claim.CLOSEST: closest}
    for claim, questions in tables.items():
        answered = [question for question in questions if question in answers]
        n_solved = sum(answers[question] == question.target for question in answered)
        measured = f"{n_solved} of {len(answered)} solved"
        holds = n_solved == 0
        if claim != Claim.CLOSEST:
            n_matching = sum(answers[question] == question.paper_answer for question in answered)
            measured += f"; {n_matching} get the paper's answer"
            n_confirming = n_solved if claim == Claim.SEMANTIC else len(answered) - n_solved
            holds = n_confirming > len(answered) / 2
        details = [_format_answer(question, answers.get(question)) for question in questions]
        yield ClaimResult(claim, model.name, f"{measured}.", holds if answered else None, details)


def _format_answer(question: AnalogyQuestion, answer: str | None) -> str:
    a, b, c, target, paper_answer = question
    notes = [f"not {target}"] * (answer not in (None, target))
    notes += [f"the paper got {paper_answer}"] * (paper_answer not in (None, answer))
    suffix = f" ({'; '.join(notes)})" if notes else ""
    return f"{a} : {b} as {c} : {answer or '[a word is missing]'}{suffix}"


def _solve_questions(
    study: Study, model: StoredModel, questions: Sequence[AnalogyQuestion]
) -> dict[AnalogyQuestion, str]:
    """Return the top-ranked word that is not an input, for each question whose words are known."""
    # The paper prints proper names in lower case, so the capitalised words are a fallback.
    queries = [question[:3] for question in questions]
    capitalised = [[word.capitalize() for word in query] for query in queries]
    candidates, _ = find_nearest_words(study, model, [*queries, *capitalised], CANDIDATE_COUNT)
    best = candidates.filter(is_input=False).unique("question", keep="first", maintain_order=True)
    answers: dict[AnalogyQuestion, str] = {}
    for index, word in best.select("question", "word").rows():
        question = questions[index % len(questions)]
        is_case_variant = question in paper.TABLE_1 and word.lower() == question.target
        answers.setdefault(question, question.target if is_case_variant else word)
    return answers


def _list_closest_questions(context: ClaimContext, model: StoredModel) -> list[AnalogyQuestion]:
    """Return the questions with the closest offsets, from derived word to root as in the paper."""
    pairs = context.fetch_results("FROM pair_norms WHERE diff_norm > 0").sort("pair")
    words = pl.concat([pairs["root_word"], pairs["derived_word"]])
    roots, derived = np.split(model.get_word_vectors(words), 2)
    candidates = []
    for relation in pairs.with_row_index().partition_by("relation"):
        word_pairs = relation.select("derived_word", "root_word").rows()
        rows = relation["index"].to_numpy()
        for distance, i, j in find_closest_offsets(roots[rows], derived[rows], CLOSEST_COUNT):
            candidates.append((distance, AnalogyQuestion(*word_pairs[i], *word_pairs[j])))
    return [question for _, question in sorted(candidates)[:CLOSEST_COUNT]]


def _check_accuracy(context: ClaimContext) -> Iterator[ClaimResult]:
    """Yield the results for sections 3.1 and 3.2, which claim that no analogy is solved."""
    scores = context.fetch_results("FROM analogy_accuracy WHERE n_questions > 0")
    n_nearest = scores.filter(solver="nearest")["n_correct"].sum()
    control = f"The root's nearest neighbour alone gives the derived word {n_nearest:,} times."
    for claim, solver in (Claim.PAIRWISE, "3cosadd"), (Claim.MEAN_OFFSET, "mean-offset"):
        rows = scores.filter(solver=solver)
        if rows.is_empty():
            yield ClaimResult(claim, context.model, f"The study has no {solver} results.")
            continue
        n_correct, n_allowed = rows["n_correct"].sum(), rows["n_correct_inputs_allowed"].sum()
        measured = (
            f"{n_correct:,} of {rows['n_questions'].sum():,} are solved, some for "
            f"{(rows['n_correct'] > 0).sum()} of {len(rows)} affixes. The median affix has "
            f"{rows.select(pl.median('accuracy')).item():.1%} solved."
        )
        details = [f"With the inputs allowed as answers: {n_allowed:,}."]
        details += [control] * (claim == Claim.MEAN_OFFSET)
        yield ClaimResult(claim, context.model, measured, n_correct == 0, details)


def _check_offsets(context: ClaimContext) -> Iterator[ClaimResult]:
    """Yield the results for sections 3.3 and 3.4, which compare offsets with random pairs'."""
    model, relations = context.model, context.fetch_results(load_query("paper_relations"))
    if relations.is_empty():
        for claim in Claim.SPREAD, Claim.NOT_ZERO, Claim.ABOVE_RANDOM, Claim.NO_DIRECTION:
            yield ClaimResult(claim, model, "No affix has ten pairs.")
        return
    affixes = f"the {len(relations)} affixes with ten or more pairs"

    if spreads := relations.select("spread_ratio", "relation").drop_nulls().rows():
        ratio, relation = min(spreads)
        measured = f"The tightest of {affixes}, {relation}, has {ratio:.2f} times the spread."
        yield ClaimResult(Claim.SPREAD, model, measured, ratio >= 0.5)

    ratio, relation = relations.select("diff_of_diffs_ratio", "relation").sort(pl.all()).row(0)
    measured = f"The lowest of {affixes}, {relation}, has {ratio:.2f} times the random value."
    yield ClaimResult(Claim.NOT_ZERO, model, measured, ratio > 0.25)

    n_above = int((relations["diff_of_diffs_ratio"] > 1).sum())
    measured = f"{n_above} of {affixes} exceed the differences of differences of random pairs."
    detail = (
        f"{relations['above_random_norm'].sum()} exceed the length of random offsets, which is "
        "the paper's baseline. But random differences of differences are √2 times that."
    )
    yield ClaimResult(Claim.ABOVE_RANDOM, model, measured, 4 * n_above >= len(relations), [detail])

    n_directions = int(relations["verdict"].is_in(["direction", "analogy"]).sum())
    measured = f"{n_directions} of {affixes} are more parallel than chance and rarity explain."
    yield ClaimResult(Claim.NO_DIRECTION, model, measured, n_directions == 0)


def _check_ranks(context: ClaimContext) -> Iterator[ClaimResult]:
    """Yield the results for the claims of section 3.5 about which affixes are most regular."""
    model, rows = context.model, context.fetch_results("FROM affix_ranks").sort("rank", "relation")
    ranks = dict(rows.select("relation", "rank").rows())
    regular = {affix: ranks[affix] for affix in paper.REGULAR_AFFIXES if affix in ranks}
    irregular = {affix: ranks[affix] for affix in paper.IRREGULAR_AFFIXES if affix in ranks}
    if regular and irregular:
        rank_list = ", ".join(f"{affix} {ranks[affix]:g}" for affix in regular | irregular)
        holds = fmean(regular.values()) < fmean(irregular.values())
        yield ClaimResult(Claim.EXAMPLES, model, f"Ranks among {len(ranks)}: {rank_list}.", holds)
    else:
        yield ClaimResult(Claim.EXAMPLES, model, "The study lacks pairs for those affixes.")
    order = rows.filter(pl.col("n_pairs") >= MIN_PAIRS)["relation"].to_list()
    if "-s" in order:
        measured = f"-s is number {order.index('-s') + 1}; the order begins {', '.join(order[:3])}."
        yield ClaimResult(Claim.PLURAL, model, measured, order[0] == "-s")
    else:
        yield ClaimResult(Claim.PLURAL, model, "The study lacks pairs for -s.")


def _check_agreement(contexts: Sequence[ClaimContext]) -> Iterator[ClaimResult]:
    """Yield a result for the rank correlation of each pair of models, and one for Table 3."""
    models, correlations = [context.model for context in contexts], {}
    rows = pl.concat(context.fetch_results(CORRELATIONS) for context in contexts)
    rows = rows.filter(pl.col("model_b").is_in(models)).sort("model_a", "model_b")
    columns = "model_a", "model_b", "spearman", "spearman_low", "spearman_high", "n_relations"
    for model_a, model_b, spearman, low, high, n_relations in rows.select(columns).rows():
        correlations[model_a, model_b] = correlations[model_b, model_a] = spearman
        measured = f"{spearman:.3f} ({low:.2f} to {high:.2f}) over {n_relations} affixes."
        yield ClaimResult(Claim.AGREEMENT, f"{model_a} and {model_b}", measured, spearman > 0.5)
    if not correlations:
        yield ClaimResult(Claim.AGREEMENT, "all", "Requires two models that share four affixes.")
    yield _check_order(models, correlations)


def _check_order(models: Sequence[str], correlations: dict[tuple[str, str], float]) -> ClaimResult:
    """Return whether `correlations`, by pair of models, are in the order of Table 3."""

    def find_model(family: str) -> str:
        return next((model for model in models if family in model.lower()), "")

    expected = {(find_model(a), find_model(b)): value for (a, b), value in paper.TABLE_3.items()}
    if not expected.keys() <= correlations.keys():
        measured = "Requires models named after word2vec, GloVe and fastText."
        return ClaimResult(Claim.ORDER, "all", measured)
    actual = [correlations[model_pair] for model_pair in expected]
    measured = "; ".join(
        f"{a} and {b} {correlations[a, b]:.3f} (the paper: {value:.3f})"
        for (a, b), value in expected.items()
    )
    return ClaimResult(Claim.ORDER, "all", f"{measured}.", actual == sorted(actual, reverse=True))
