"""Untrained baselines as states, which an export or an adapted model keeps without their source."""

from dataclasses import replace

import polars as pl

from morphdb.errors import MorphDBError
from morphdb.models.baseline_state import TableBaseline, TokenBaseline, encode_baseline
from morphdb.models.encoders.untrained_baseline import TOKEN_IDS_OUTPUT, unpack_token_ids
from morphdb.models.metadata import ModelMetadata
from morphdb.storage.models import ModelRecord
from morphdb.storage.study import Study
from morphdb.storage.vectors import VectorTable


def load_portable_metadata(
    study: Study, record: ModelRecord, *, may_run_layers: bool = True
) -> ModelMetadata:
    """Return the metadata of `record` with all that a copy of its rows needs for equal scores.

    Without `may_run_layers`, a layer's baseline has only the vectors that the study has stored.
    """
    metadata = study.models.load_metadata(record.name)
    if not record.untrained_baseline:
        return metadata
    table = VectorTable(study.store, record.name)
    state = metadata.baseline or encode_baseline(
        _collect_encoder_baseline(study, record, table.load_words(), may_run_layers)
    )
    return replace(metadata, baseline=state, aliases=table.find_aliases(record.n_own_words))


def _collect_encoder_baseline(
    study: Study, record: ModelRecord, words: pl.Series, may_run_layers: bool
) -> TokenBaseline | TableBaseline:
    """Return the baseline of `words`, or of the stored ones among them if the encoder fails."""
    assert record.encoder_spec and record.encoder_spec.twin
    output = record.encoder_spec.twin
    table = VectorTable(study.store, record.untrained_baseline or "", is_baseline=True)
    missing_words = words.filter(~words.is_in(table.load_words().implode())).to_list()
    blocks = []
    try:
        if record.is_input_embedding:
            return _tokenize_words(study, record, words.to_list())
        if missing_words and may_run_layers:
            encoder = study.open_encoder(record)
            for batch in encoder.encode_words(missing_words, [output], study.progress):
                blocks.append((batch.words, batch.vectors[output]))
    except MorphDBError as error:
        if missing_words:
            study.progress.say(
                f"The untrained baseline of {record.name} lacks {len(missing_words):,} of its "
                f"{len(words):,} words, which the study's pair sets don't contain. {error}"
            )
    blocks += [(batch.words, batch.vectors) for batch in table.iter_batches()]
    return TableBaseline.from_blocks(record.dim, blocks)


def _tokenize_words(study: Study, record: ModelRecord, words: list[str]) -> TokenBaseline:
    encoder, baseline = study.open_encoder(record), TokenBaseline(record.dim, [], [])
    for batch in encoder.encode_words(words, [TOKEN_IDS_OUTPUT], study.progress):
        baseline.words += batch.words
        baseline.token_ids += unpack_token_ids(batch.vectors[TOKEN_IDS_OUTPUT])
    return baseline
