"""The steps that convert a study of a released format to the current one, in one transaction.

A step converts inputs. Results that it drops are computed again by the next command.
"""

import re
from collections.abc import Callable, Mapping

from morphdb.datasets.language_codes import normalize_language_code
from morphdb.progress import Progress
from morphdb.storage import schema
from morphdb.storage.dataset_kinds import DATASET_KINDS, RULE_SOURCE
from morphdb.storage.languages import compute_vocabulary_digest
from morphdb.storage.models import AdaptSettings, ModelRecord, compute_adapted_fingerprint
from morphdb.storage.store import Store
from morphdb.storage.study import Study
from morphdb.training.settings import TrainSettings

FORMAT_1_VIEWS = (
    *("affix_ranks", "affix_summary", "affix_verdicts", "analogy_accuracy", "analogy_errors"),
    *("coverage", "model_comparison", "model_summary", "rank_agreement", "tag_accuracy"),
)
FORMAT_1_RESULTS = (
    *("runs", "random_baseline", "pair_norms", "distributions", "pair_scores", "missing_words"),
    *("wrong_answers", "relation_tests", "tag_counts", "morphosim"),
)
FORMAT_1_LANGUAGE_TABLES = (
    *("languages", "vocabulary", "models", "pair_sets", "affix_pairs", "listed_questions"),
    *("lexicons", "lexicon_tags"),
)
FORMAT_2_RESULTS = (
    *("random_baseline", "pair_norms", "known_words", "dropped_pairs"),
    *("distributions", "pair_scores", "wrong_words", "wrong_kinds"),
    *("relation_tests", "twin_tests", "common_answers", "lookalike_answers"),
    *("letter_correlations", "ranked_relations", "ranking_scores", "ranking_differences"),
    *("similarity_scores", "adaptation_scores", "lexicon_words", "lexicon_counts"),
    *("tag_counts", "morphosim"),
)
FORMAT_3_NEW_INPUTS = "probe_sets", "probe_sentences", "probe_tokens"
TRAINED_SOURCE = re.compile(r"trained on .* \((method=[^()]*)\)")
ADAPTED_SOURCE = re.compile(r"(.*) \(seed (\d+)\)")


def migrate_study(store: Store, version: int, progress: Progress) -> None:
    schema.rename_user_objects(store, FORMAT_3_NEW_INPUTS, progress)
    for step in MIGRATIONS[version - 1 :]:
        step(Study(store, progress))
    if version == 2:  # format 2 did not list its result tables, and format 1's were dropped
        store.update_rows("morphdb_format", {}, result_tables=list(FORMAT_2_RESULTS))
    progress.step("Migrating the results and views", 0, None)
    schema.update_schema(store, progress)


def parse_training_settings(source: str) -> TrainSettings | None:
    """Return the settings in the description that formats 1 and 2 have of a trained model."""
    if not (match := TRAINED_SOURCE.fullmatch(source)):
        return None
    texts = dict(item.split("=") for item in match[1].split(", "))
    method, exact_softmax = texts.pop("method"), "exact_softmax" in texts
    integers = {name: int(text) for name, text in texts.items() if name != "exact_softmax"}
    return TrainSettings(method=method, exact_softmax=exact_softmax, **integers)


def _migrate_format_1(study: Study) -> None:
    """Give models several languages and inputs their digests, and drop all results."""
    import polars as pl

    from morphdb.datasets.pair_set import assign_relation_groups

    store = study.store
    for view in FORMAT_1_VIEWS:
        store.execute(f"DROP VIEW IF EXISTS {view}")
    for table in FORMAT_1_RESULTS:
        store.execute(f"DROP TABLE {table}")
    _move_to_temporary_tables(store, "morphdb_format", "settings", *FORMAT_1_LANGUAGE_TABLES)
    # A language has one canonical code. An old code stays if the study also has the canonical one.
    codes = store.fetch_column("SELECT language FROM old_languages ORDER BY 1")
    for code in list(codes):
        if (canonical_code := normalize_language_code(code)) not in codes:
            codes.append(canonical_code)
            for table in FORMAT_1_LANGUAGE_TABLES:
                store.update_rows(f"old_{table}", {"language": code}, language=canonical_code)
    schema.create_input_tables(store)
    for key in store.fetch_column("SELECT (language, pair_set) FROM old_pair_sets"):
        query = "FROM old_affix_pairs WHERE language = ? AND pair_set = ? ORDER BY position"
        pairs = assign_relation_groups(store.fetch_frame(query, *key))
        store.append_rows(
            "affix_pairs", pairs.with_columns(is_first=pl.col("pair").is_first_distinct())
        )
    _restore_rows(
        store,
        {
            "stored_models": "SELECT * EXCLUDE (language), n_words AS n_own_words FROM old_models",
            "model_languages": "SELECT model, language FROM old_models",
            "pair_sets": "SELECT *, '' AS digest FROM old_pair_sets",
            "lexicons": "SELECT *, [] AS notes, '' AS digest FROM old_lexicons",
        }
        | {
            table: f"FROM old_{table}"
            for table in ("settings", "languages", "vocabulary", "listed_questions", "lexicon_tags")
        },
    )
    _fill_digests(study)


def _fill_digests(study: Study) -> None:
    for dataset in study.datasets.list_records():
        study.datasets.update(dataset, digest=study.datasets.compute_content_digest(dataset))
    for record in study.languages.list_records():
        language = record.language
        if record.vocabulary_source is None:
            continue
        datasets = study.datasets.list_records(language=language)
        digests = {f"{dataset.kind.name} {dataset.name}": dataset.digest for dataset in datasets}
        digests |= {f"model {m.name}": m.digest for m in study.models.list_records(language)}
        study.languages.update(
            language,
            vocabulary_digest=compute_vocabulary_digest(study.languages.load_vocabulary(language)),
            lender_digest=digests.get(record.vocabulary_source),
        )


def _migrate_format_2(study: Study) -> None:
    """Record in columns how each model and dataset was made. Results keep their keys."""
    store, tables = study.store, ["stored_models", "pair_sets", "lexicons", "similarity_sets"]
    _move_to_temporary_tables(store, "morphdb_format", "settings", *tables)
    schema.create_input_tables(store)
    store.execute("UPDATE morphdb_format SET views = (SELECT views FROM old_morphdb_format)")
    _restore_rows(store, {table: f"FROM old_{table}" for table in ["settings", *tables]})
    for kind in DATASET_KINDS.values():
        store.update_rows(kind.table, {}, reader=kind.name)
    store.execute(rf"""
        UPDATE pair_sets SET reader = '{RULE_SOURCE}' WHERE source = '{RULE_SOURCE}';
        UPDATE pair_sets SET reader = 'contrasts', fingerprint = fingerprint[11:]
            WHERE starts_with(fingerprint, 'contrasts ');
        UPDATE stored_models
            SET base_model = if(layer IS NULL, model, regexp_replace(model, '@[^@]*$', ''))
    """)
    for model in study.models.list_records():
        training, adaptation = (
            parse_training_settings(model.source),
            _parse_adaptation(study, model),
        )
        store.update_rows(
            "stored_models",
            {"model": model.name},
            training_settings=training and vars(training),
            adaptation_settings=adaptation and vars(adaptation),
        )


def _parse_adaptation(study: Study, model: ModelRecord) -> AdaptSettings | None:
    """Return the settings that reproduce the model's fingerprint, if the study still has them.

    The description lists the lexicons and then the pair sets, with nothing that separates them.
    """
    parent = study.models.find_parent(model)
    match = ADAPTED_SOURCE.fullmatch(
        model.source.removeprefix(f"adapted from {model.parent} with ")
    )
    if not (parent and match):
        return None
    names, seed = match[1].split(", "), int(match[2])
    for language in study.models.list_languages(parent.name):
        for count in range(len(names) + 1):
            settings = AdaptSettings(
                language=language, lexicons=names[:count], pair_sets=names[count:], seed=seed
            )
            if compute_adapted_fingerprint(study.store, parent, settings) == model.fingerprint:
                return settings
    return None


def _move_to_temporary_tables(store: Store, *tables: str) -> None:
    """Replace each of `tables` by a temporary copy whose name has the prefix `old_`."""
    for table in tables:
        store.execute(f"CREATE OR REPLACE TEMP TABLE old_{table} AS FROM study.{table}")
        store.execute(f"DROP TABLE study.{table}")


def _restore_rows(store: Store, queries: Mapping[str, str]) -> None:
    for table, query in queries.items():
        store.execute(f"INSERT INTO {table} BY NAME {query}")


MIGRATIONS: list[Callable[[Study], None]] = [_migrate_format_1, _migrate_format_2]
