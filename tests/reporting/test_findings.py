"""The report's sentences about verdicts and tag accuracy."""

import polars as pl
import pytest

from morphdb.formatting import VERDICTS
from morphdb.reporting.findings import describe_pair_set, describe_tag_accuracy


def describe_verdicts(verdicts_by_model, spearman_lows=(), n_missing=0):
    """Return the sentences for `{model: [one verdict per relation]}`, with 100 covered pairs."""
    verdicts = pl.DataFrame(
        {"model": model, "relation": f"-r{index}", "verdict": verdict, "gain_low": index}
        for model, model_verdicts in verdicts_by_model.items()
        for index, verdict in enumerate(model_verdicts)
    ).with_columns(n_pairs=20, mean_offset_accuracy=0.6, nearest_accuracy=0.1)
    verdicts = verdicts.with_columns(only_spelling=pl.col("model") == "letters")
    summary = (
        verdicts.group_by("model", maintain_order=True)
        .agg((pl.col("verdict") == verdict).sum().alias(verdict) for verdict in VERDICTS)
        .with_columns(n_pairs=100, n_missing=n_missing)
    )
    agreement = pl.DataFrame({"spearman_low": spearman_lows}, {"spearman_low": pl.Float64})
    agreement = agreement.with_columns(spearman=pl.col("spearman_low") + 0.2)
    return describe_pair_set(summary, verdicts, agreement)


def test_describe_pair_set_counts_tested_relations_and_lists_shared_verdicts():
    verdicts = {
        "a": ["analogy", "direction", "absent", "too few pairs"],
        "b": ["analogy", "analogy", "proximity", "direction"],
    }
    assert describe_verdicts(verdicts, spearman_lows=[0.5]) == [
        "The offsets from root to derived word share a direction for 3 of 4 tested relations in b "
        "and 2 of 3 in a.",
        "As a way to find the derived word, adding the mean offset beats taking the root's nearest "
        "neighbour for 2 of 4 tested relations in b and 1 of 3 in a.",
        "The mean offset wins in both models for -r0.",
        "The offsets lack a clear direction in both models for -r2.",
        "One clear case is -r1 in b: on 20 pairs the mean offset finds 60% of the derived words, "
        "and the nearest neighbour 10%.",
        "The models tend to find the same relations regular (Spearman 0.70).",
    ]


def test_describe_pair_set_reports_coverage_only_below_the_threshold():
    sentences = describe_verdicts({"a": ["direction"]}, n_missing=11)  # 100 / 111 is just over 90%
    assert describe_verdicts({"a": ["direction"]}, n_missing=12) == [
        *sentences,
        "Only 89% of the pairs could be used in a; the view coverage says why.",
    ]


@pytest.mark.parametrize(
    ("verdicts", "spearman_lows", "expected"),
    [
        ({"a": ["too few pairs"]}, [], "No relation has the 10 pairs"),
        ({"a": ["absent", "proximity"]}, [], "closer than chance for 1 of 2 tested relations"),
        ({"a": ["direction"]}, [], "never clearly beats"),
        ({"a": ["absent"]}, [-0.1], "no clear agreement"),
        ({"a": ["absent"]}, [-0.1, 0.1, 0.3], "above 0 for 2 of 3"),
        (
            {"a": ["absent"], "b": ["direction"], "c": ["absent"], "d": ["absent"]},
            [],
            "0% to 100% of the tested relations in each of 4 models",
        ),
    ],
)
def test_describe_pair_set_selects_sentence_by_verdicts(verdicts, spearman_lows, expected):
    assert expected in " ".join(describe_verdicts(verdicts, spearman_lows))


def test_describe_pair_set_names_no_clear_case_in_a_model_that_only_spells():
    sentences = describe_verdicts({"a": ["analogy", "absent"], "letters": ["analogy", "analogy"]})
    assert sentences[-1].startswith("One clear case is -r0 in a:")


def test_describe_tag_accuracy_compares_with_suffix_lookup():
    scores = pl.DataFrame({"label": ["a", "b"], "accuracy": [0.5, 0.32]}).with_columns(
        accuracy_low=pl.col("accuracy") - 0.05,
        accuracy_high=pl.col("accuracy") + 0.05,
        n_words=400,
        suffix_baseline=0.3,
        word_coverage=pl.col("label").replace_strict({"a": 0.3, "b": 1.0}),
    )
    accuracy, baseline, coverage = describe_tag_accuracy(scores)
    assert accuracy.endswith("in a give its tag 50% of the time (45% to 55%). In b it is 32%.")
    assert baseline.endswith("gets 30%. Clearly above that: a.")
    assert coverage.endswith("the models have: a 30% and b 100%.")
