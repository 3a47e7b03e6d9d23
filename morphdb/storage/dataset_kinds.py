"""Each kind of dataset in one place: its tables, its readers and its queries.

Every query takes the language as $1 and the dataset's name as $2.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from morphdb.formatting import format_count

if TYPE_CHECKING:
    import polars as pl

    from morphdb.datasets.lexicon import Lexicon
    from morphdb.datasets.pair_set import PairSet
    from morphdb.datasets.probe_set import ProbeSet
    from morphdb.datasets.similarity_sets import SimilaritySet

RULE_SOURCE = "rule"  # the source and the reader of a pair set that a rule generated
TRAINING_SOURCE = "training corpus"  # the source of a lexicon that `train` added
TREEBANK = "treebank"  # an option of `ingest` and a --kind: the datasets of TREEBANK_READERS
TREEBANK_READERS = "probe", "lexicon", "contrasts"


class DatasetKind[Content](ABC):
    """`Content` is the type that the kind's readers return. It must have the attribute `notes`."""

    name: ClassVar[str]  # the value of --kind
    noun: ClassVar[str]  # for messages
    table: ClassVar[str]  # has one row for each dataset
    name_column: ClassVar[str]
    row_tables: ClassVar[tuple[str, ...]]  # hold the dataset's content
    # By option of `ingest`: `module:function`, called with a DatasetSource, the language and a
    # Progress. A name, because importing a reader would slow the commands that read no dataset.
    readers: ClassVar[Mapping[str, str]]
    export_query: ClassVar[str]
    word_query: ClassVar[str]  # the words that an encoder must have vectors for
    size_query: ClassVar[str]  # one string, for `status`
    # `word, sort_key`, with the lowest keys for the most frequent words. None if the dataset's
    # words can't serve as a vocabulary.
    vocabulary_query: ClassVar[str | None] = None
    has_running_text: ClassVar[bool] = False  # `list_words` returns the tokens of sentences

    @abstractmethod
    def to_frames(self, content: Content) -> dict[str, pl.DataFrame]:
        """Return the rows to store, by table name."""

    @abstractmethod
    def describe_size(self, content: Content) -> str: ...

    @abstractmethod
    def list_words(self, content: Content) -> list[str]:
        """Return the words that show which language the dataset is in."""


class PairSetKind(DatasetKind["PairSet"]):
    name, noun, table, name_column = "pairs", "pair set", "pair_sets", "pair_set"
    row_tables = "affix_pairs", "listed_questions"
    readers: ClassVar = {
        "pairs": "morphdb.datasets.pairs:read_pairs",
        "contrasts": "morphdb.datasets.contrasts:read_contrasts",
    }
    _rows = "FROM affix_pairs WHERE language = $1 AND pair_set = $2"
    export_query = (
        "SELECT pair_set, relation, root, derived, letter_case, relation_group "
        f"{_rows} ORDER BY position"
    )
    size_query = (
        "SELECT format('pairs: {:,}; relations: {:,}', count(DISTINCT pair), "
        f"count(DISTINCT relation)) {_rows}"
    )
    vocabulary_query = (
        "SELECT word, min(position) AS sort_key "
        f"FROM (SELECT unnest([root, derived]) AS word, position {_rows}) GROUP BY word"
    )
    word_query = f"SELECT DISTINCT unnest([root, derived]) {_rows}"

    def to_frames(self, content: PairSet) -> dict[str, pl.DataFrame]:
        import polars as pl

        rows = content.pairs.with_row_index("position").with_columns(
            is_first=pl.col("pair").is_first_distinct(),
            letter_case=pl.lit("folded" if content.folded else "exact", pl.Categorical),
        )
        questions = {} if content.questions is None else {"listed_questions": content.questions}
        return {"affix_pairs": rows, **questions}

    def describe_size(self, content: PairSet) -> str:
        pairs, relations = (_count_distinct(content.pairs, name) for name in ("pair", "relation"))
        return f"{pairs} in {relations}"

    def list_words(self, content: PairSet) -> list[str]:
        return content.pairs["root"].unique().to_list()


class LexiconKind(DatasetKind["Lexicon"]):
    name, noun, table, name_column = "lexicon", "lexicon", "lexicons", "lexicon"
    row_tables = "lexicon_tags", "lexicon_lemmas"
    readers: ClassVar = {"lexicon": "morphdb.datasets.lexicon:read_lexicon"}
    _rows = "FROM lexicon_tags WHERE language = $1 AND lexicon = $2"
    export_query = f"SELECT word, tag, count {_rows} ORDER BY word, tag"
    size_query = f"SELECT format('{{:,}} words', count(DISTINCT word)) {_rows}"
    vocabulary_query = f"SELECT word, -sum(count) AS sort_key {_rows} GROUP BY word"
    word_query = f"SELECT DISTINCT word {_rows}"

    def to_frames(self, content: Lexicon) -> dict[str, pl.DataFrame]:
        return {"lexicon_tags": content.tags, "lexicon_lemmas": content.lemmas}

    def describe_size(self, content: Lexicon) -> str:
        words, tags = (_count_distinct(content.tags, name) for name in ("word", "tag"))
        return f"a lexicon of {words} and {tags}"

    def list_words(self, content: Lexicon) -> list[str]:
        return content.tags["word"].unique().to_list()


class SimilaritySetKind(DatasetKind["SimilaritySet"]):
    name, noun, table, name_column = "similarity", "similarity set", "similarity_sets", "dataset"
    row_tables = ("similarity_pairs",)
    readers: ClassVar = {"similarity": "morphdb.datasets.similarity_sets:read_similarity"}
    _rows = "FROM similarity_pairs WHERE language = $1 AND dataset = $2"
    word_query = f"SELECT DISTINCT unnest([word_a, word_b]) {_rows}"
    export_query = f"SELECT word_a, word_b, score {_rows}"
    size_query = f"SELECT format('{{:,}} pairs', count(*)) {_rows}"

    def to_frames(self, content: SimilaritySet) -> dict[str, pl.DataFrame]:
        return {"similarity_pairs": content.pairs}

    def describe_size(self, content: SimilaritySet) -> str:
        return format_count(len(content.pairs), "scored pair")

    def list_words(self, content: SimilaritySet) -> list[str]:
        return [*content.pairs["word_a"], *content.pairs["word_b"]]


class ProbeSetKind(DatasetKind["ProbeSet"]):
    name, noun, table, name_column = "probe", "probe set", "probe_sets", "probe_set"
    row_tables = "probe_sentences", "probe_tokens"
    readers: ClassVar = {"probe": "morphdb.datasets.probe_treebanks:read_probe_set"}
    _rows = "FROM probe_tokens WHERE language = $1 AND probe_set = $2"
    has_running_text = True
    export_query = (
        "SELECT task, split, sentence, word, start_offset, end_offset, lemma, label "
        "FROM probe_tokens JOIN probe_sentences USING (language, probe_set, sentence_index) "
        "WHERE language = $1 AND probe_set = $2 ORDER BY task, token"
    )
    size_query = (
        "SELECT format('tokens: {:,}; tasks: {:,}', count(DISTINCT token), count(DISTINCT task)) "
        f"{_rows}"
    )
    word_query = f"SELECT DISTINCT word {_rows}"

    def to_frames(self, content: ProbeSet) -> dict[str, pl.DataFrame]:
        return {"probe_sentences": content.sentences, "probe_tokens": content.tokens}

    def describe_size(self, content: ProbeSet) -> str:
        tokens, tasks = (_count_distinct(content.tokens, name) for name in ("token", "task"))
        return f"a probe set of {tokens} in {tasks}"

    def list_words(self, content: ProbeSet) -> list[str]:
        words = content.sentences["sentence"].str.extract_all(r"[\pL\pM]+")
        return [word for sentence_words in words.to_list() for word in sentence_words]


def _count_distinct(rows: pl.DataFrame, column: str) -> str:
    return format_count(rows[column].n_unique(), column)


PAIR_SETS, LEXICONS, SIMILARITY_SETS = PairSetKind(), LexiconKind(), SimilaritySetKind()
PROBE_SETS = ProbeSetKind()
DATASET_KINDS: dict[str, DatasetKind[Any]] = {
    kind.name: kind for kind in (PAIR_SETS, LEXICONS, SIMILARITY_SETS, PROBE_SETS)
}
KINDS_BY_READER = {reader: kind for kind in DATASET_KINDS.values() for reader in kind.readers}
