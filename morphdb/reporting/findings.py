"""Sentences for the report that summarize a study's verdicts and tag accuracy."""

from collections.abc import Iterator

import polars as pl

from morphdb.formatting import format_count, format_list, format_range
from morphdb.reporting.records import TagAccuracyRow, to_records

MAX_LISTED_MODELS = 3
MAX_LIST_CHARACTERS = 90
MIN_PAIR_COVERAGE, MIN_WORD_COVERAGE = 0.9, 0.95  # a lower coverage gets a sentence


def describe_pair_set(
    summary: pl.DataFrame, verdicts: pl.DataFrame, agreement: pl.DataFrame
) -> list[str]:
    """Describe one pair set's rows of `model_summary`, `affix_verdicts` and `rank_agreement`."""
    tested = verdicts.filter(pl.col("verdict") != "too few pairs")
    if tested.is_empty():
        return ["No relation has the 10 pairs that a verdict needs.", *_describe_coverage(summary)]
    return [
        *_describe_verdict_counts(summary),
        *_describe_shared_verdicts(tested),
        *_describe_largest_gain(tested),
        *_describe_agreement(agreement),
        *_describe_coverage(summary),
    ]


def describe_tag_accuracy(scores: pl.DataFrame) -> list[str]:
    """Describe one test set's rows of `held_out_tag_accuracy` with `label`, sorted best first."""
    best, *others = rows = to_records(TagAccuracyRow, scores)
    words = format_count(best.n_words, "word")
    sentences = [
        f"On {words}, a word's neighbours in {best.label} give its tag {best.accuracy:.0%} "
        f"of the time ({best.accuracy_low:.0%} to {best.accuracy_high:.0%})."
    ]
    if others:
        subject = others[0].label if len(others) == 1 else f"the other {len(others)} models"
        accuracies = format_range((row.accuracy for row in others), ".0%", " to ")
        sentences[0] += f" In {subject} it is {accuracies}."
    sentence = f"Looking up the word's ending, with no vectors, gets {best.suffix_baseline:.0%}."
    if above := [row.label for row in rows if round(row.accuracy_low, 9) > best.suffix_baseline]:
        sentences.append(f"{sentence} Clearly above that: {format_list(above)}.")
    else:
        sentences.append(f"{sentence} No model is clearly above that.")
    if min(row.word_coverage for row in rows) < MIN_WORD_COVERAGE:
        coverages = [f"{row.label} {row.word_coverage:.0%}" for row in rows]
        sentences.append(
            "Only words that all models have are scored. Of the lexicon's words, the models have: "
            f"{format_list(coverages, 10)}."
        )
    return sentences


def _describe_verdict_counts(summary: pl.DataFrame) -> Iterator[str]:
    counts = summary.with_columns(
        directed=pl.col("analogy") + pl.col("direction"),
        tested=pl.sum_horizontal("analogy", "direction", "spelling", "proximity", "absent"),
    ).filter(pl.col("tested") > 0)
    if not counts["directed"].sum():
        yield "No relation's offsets, from root to derived word, share a clear direction."
        if counts["proximity"].sum():
            yield f"A pair's words are closer than chance {_format_counts(counts, 'proximity')}."
        return
    directed = _format_counts(counts, "directed")
    yield f"The offsets from root to derived word share a direction {directed}."
    if counts["analogy"].sum():
        yield (
            "As a way to find the derived word, adding the mean offset beats taking the root's "
            f"nearest neighbour {_format_counts(counts, 'analogy')}."
        )
    else:
        yield "Adding the mean offset never clearly beats taking the root's nearest neighbour."


def _format_counts(counts: pl.DataFrame, column: str) -> str:
    """Return each model's relation count in `column`, or a range of shares for many models."""
    shares = counts[column] / counts["tested"]
    if len(counts) > MAX_LISTED_MODELS:
        share_range = format_range(shares, ".0%", " to ")
        return f"for {share_range} of the tested relations in each of {len(counts)} models"
    rows = counts.sort(-shares, maintain_order=True).select("model", column, "tested").rows()
    phrases: list[str] = []
    for model, count, total in rows:
        total_text = f"{total:,}" if phrases else format_count(total, "tested relation")
        phrases.append(f"{count:,} of {total_text} in {model}")
    return f"for {format_list(phrases)}"


def _describe_shared_verdicts(tested: pl.DataFrame) -> Iterator[str]:
    n_models = tested["model"].n_unique()
    models = {1: tested["model"][0], 2: "both models"}.get(n_models, f"all {n_models} models")
    for verdicts, claim in [
        (["analogy"], "The mean offset wins"),
        (["proximity", "absent"], "The offsets lack a clear direction"),
    ]:
        is_shared = pl.col("verdict").is_in(verdicts).sum().over("relation") == n_models
        if relations := tested.filter(is_shared)["relation"].unique(maintain_order=True).to_list():
            names = format_list(relations)
            if len(relations) > 1 and len(names) > MAX_LIST_CHARACTERS:
                names = f"{format_count(len(relations), 'relation')}, such as {relations[0]}"
            yield f"{claim} in {models} for {names}."


def _describe_largest_gain(tested: pl.DataFrame) -> Iterator[str]:
    # Sorting by the lower bound keeps a small relation from being selected by chance.
    rows = tested.filter(verdict="analogy", only_spelling=False)
    rows = rows.sort("gain_low", descending=True, maintain_order=True)
    rows = rows.select("relation", "model", "n_pairs", "mean_offset_accuracy", "nearest_accuracy")
    for relation, model, n_pairs, offset_accuracy, nearest_accuracy in rows.head(1).rows():
        yield (
            f"One clear case is {relation} in {model}: on {format_count(n_pairs, 'pair')} the mean "
            f"offset finds {offset_accuracy:.0%} of the derived words, and the nearest neighbour "
            f"{nearest_accuracy:.0%}."
        )


def _describe_agreement(agreement: pl.DataFrame) -> Iterator[str]:
    if agreement.is_empty():
        return
    n_significant = (agreement["spearman_low"] > 0).sum()
    spearman = f"Spearman {format_range(agreement['spearman'], '.2f', ' to ')}"
    if n_significant == len(agreement):
        yield f"The models tend to find the same relations regular ({spearman})."
    elif n_significant:
        yield (
            f"Agreement on which relations are regular varies ({spearman}): the 95% interval is "
            f"above 0 for {n_significant} of {len(agreement)} pairs of models."
        )
    else:
        yield f"The models show no clear agreement on which relations are regular ({spearman})."


def _describe_coverage(summary: pl.DataFrame) -> Iterator[str]:
    share = pl.col("n_pairs") / (pl.col("n_pairs") + pl.col("n_missing"))
    rows = summary.with_columns(share=share).filter(share < MIN_PAIR_COVERAGE).sort("share")
    if len(rows):
        models = format_list(rows["model"].to_list(), MAX_LISTED_MODELS)
        shares = format_range(rows["share"], ".0%", " to ")
        yield f"Only {shares} of the pairs could be used in {models}; the view coverage says why."
