"""The comparison of an adapted model with its parent and the whitened control."""

from typing import NamedTuple

import polars as pl

from morphdb.formatting import format_count
from morphdb.reporting.intervals import format_column, format_correlation, format_percentage
from morphdb.reporting.terminal import print_paragraph, print_table, shorten_name

VERSIONS = ("parent", "whitened", "adapted")
ADAPTATION_MEASURES = {  # the description and the sample unit of each measure in `adaptations`
    "learned": ("derived words found, beyond what spelling explains", "pair"),
    "tag accuracy": ("how often a word's neighbours give its tag", "word"),
    "similarity": ("how well cosines follow people's scores; 0 is chance", "pair"),
}


class AdaptationRow(NamedTuple):
    measure: str
    description: str
    dataset: str
    sample_size: str  # such as `146 pairs`
    scores: list[str]  # formatted, in the order of VERSIONS


def build_adaptation_rows(adaptations: pl.DataFrame) -> list[AdaptationRow]:
    """Return a row per measure and dataset, from one model's rows of the view `adaptations`."""
    rows = []
    for (measure, name), group in adaptations.group_by("measure", "dataset", maintain_order=True):
        formatter = format_correlation if measure == "similarity" else format_percentage
        texts = dict(zip(group["version"], format_column(group, "value", formatter), strict=True))
        description, unit = ADAPTATION_MEASURES[measure]
        size, scores = format_count(group["n"][0], unit), [texts.get(key, "-") for key in VERSIONS]
        rows.append(AdaptationRow(measure, description, name, size, scores))
    return rows


def print_adaptation(adaptations: pl.DataFrame) -> None:
    if rows := [
        [measure, f"{shorten_name(dataset, 14)}, {sample_size}", *scores]
        for measure, _, dataset, sample_size, scores in build_adaptation_rows(adaptations)
    ]:
        print_paragraph(f"{adaptations['model'][0]} beside its parent, {adaptations['parent'][0]}:")
        print_table(["measure", "on", *VERSIONS], rows)
        print()
        print_paragraph(
            "Tags and learned count only words and pairs that were held out from adapting. "
            "whitened is the control: the parent with its variance evened out, which needs no "
            "morphology. Brackets hold 95% intervals."
        )
    else:
        print("The model is stored, but too little was held out to compare it with its parent.")
    for measure in adaptations["measure"].unique(maintain_order=True):
        print_paragraph(f"{measure}: {ADAPTATION_MEASURES[measure][0]}.", indent=2)
    if "similarity" not in adaptations["measure"]:
        print_paragraph(
            "To see whether meaning survived, add word pairs that people scored, such as "
            'SimLex-999, with `ingest --similarity PATH`. Then run `sql "from adaptations"`.'
        )
