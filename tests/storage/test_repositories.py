"""The repositories return what was stored, without any analysis."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support.synthetic import make_model, make_pairs

from morphdb import MorphDBError
from morphdb.datasets.pair_set import PairSet, group_by_root
from morphdb.models.metadata import ModelMetadata, TrainingData
from morphdb.models.source import ModelReader, VectorBatch
from morphdb.storage.dataset_kinds import PAIR_SETS
from morphdb.storage.datasets import DatasetProvenance
from morphdb.storage.models import AdaptSettings, ModelProvenance
from morphdb.storage.pairs import StoredPairSet
from morphdb.storage.vectors import VectorTable
from morphdb.training.settings import TrainSettings

WORDS, VECTORS = make_model()


def save_model(study, name, metadata=None, **fields):
    batches = [VectorBatch(WORDS[:70], VECTORS[:70]), VectorBatch(WORDS[70:], VECTORS[70:])]
    provenance = ModelProvenance(name=name, base_model=name, source="s", fingerprint="f", **fields)
    record = study.models.save(provenance, ModelReader(batches, metadata or ModelMetadata()))
    study.models.add_language(name, "en")
    return record


def test_model_record_keeps_settings_and_metadata(study):
    training = TrainSettings(method="lbl", tagged_tokens=0, exact_softmax=True)
    adaptation = AdaptSettings(language="en", lexicons=["a, b"], pair_sets=[], seed=4)
    data = TrainingData(frozenset({"it's"}), frozenset({("walk", "walked")}))
    metadata = ModelMetadata(parent="base", recipe="whitened", training_data=data)
    record = save_model(
        study, "m", metadata, training_settings=training, adaptation_settings=adaptation
    )
    assert (record.training_settings, record.adaptation_settings) == (training, adaptation)
    assert (record.n_words, record.dim) == VECTORS.shape
    assert study.models.load_metadata("m") == metadata


def test_replacing_a_model_keeps_its_ordinal_and_invalidates_its_child(study):
    parent = save_model(study, "parent")
    child = save_model(study, "child", ModelMetadata(parent="parent"), parent_digest=parent.digest)
    assert study.models.find_parent(child) == parent
    save_model(study, "parent", row_limit=5)
    assert study.models.list_names() == ["parent", "child"]
    assert study.models.find_parent(child) is None


def test_model_is_deleted_with_its_last_language(study):
    save_model(study, "m")
    study.models.add_language("m", "de")
    study.models.delete("m", "en")
    assert study.models.list_names("de") == ["m"] and study.models.list_names("en") == []
    study.models.delete("m", "de")
    assert study.models.find("m") is None
    assert study.store.fetch_value("SELECT count(*) FROM embeddings") == 0


def test_load_vectors_repeats_rows_and_gives_zeros_for_unused_positions(study):
    save_model(study, "m")
    vectors = VectorTable(study.store, "m").load_vectors(np.array([80, 3, -1, 80]), 24)
    assert np.array_equal(vectors, [VECTORS[80], VECTORS[3], np.zeros(24), VECTORS[80]])


def test_iter_blocks_rejects_a_table_with_deleted_rows(study):
    save_model(study, "m")
    study.store.delete_rows("embeddings", position=7)
    with pytest.raises(MorphDBError, match="were edited"):
        list(VectorTable(study.store, "m").iter_blocks(len(WORDS)))


def test_dataset_digest_depends_on_content_and_not_on_source(study):
    provenance = DatasetProvenance(
        kind=PAIR_SETS, language="en", name="p", reader="pairs", source="a", fingerprint="1"
    )
    pairs = group_by_root(make_pairs(("past", "walk", "walked"), ("past", "go", "went")))
    digests = []
    for source, rows in ("a", pairs), ("b", pairs), ("b", pairs.with_columns(root=pl.lit("x"))):
        study.datasets.save(replace(provenance, source=source), PairSet(rows))
        (record,) = study.datasets.list_records()
        assert StoredPairSet(study.store, "en", "p").all_pairs.pairs["root"].equals(rows["root"])
        digests.append(record.digest)
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(("reader", "expected"), [("rule", ["-s"]), ("pairs", ["-s", "re-"])])
def test_imprecise_relations_of_the_english_rule_are_tested_but_not_ranked(study, reader, expected):
    rows = [("-s", root, f"{root}s") for root in WORDS[:10]]
    rows += [("re-", root, f"re{root}") for root in WORDS[:10]]
    provenance = DatasetProvenance(
        kind=PAIR_SETS, language="en", name="spelling", reader=reader, source="", fingerprint=""
    )
    study.datasets.save(provenance, PairSet(group_by_root(make_pairs(*rows))))
    pair_set = StoredPairSet(study.store, "en", "spelling")
    assert pair_set.tested_relations["relation"].to_list() == ["-s", "re-"]
    assert pair_set.load_ranked_pairs()["relation"].unique().cast(str).sort().to_list() == expected
