"""The probe set of a treebank: one task for each word class and feature that is frequent enough."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from random import Random

from morphdb.datasets.conllu import WrittenSentence, is_conllu, read_written_conllu
from morphdb.datasets.probe_set import LabelledToken, ProbeSet
from morphdb.datasets.probe_tasks import FORMAT_HINT, find_task_files, read_task_files
from morphdb.datasets.sources import DatasetSource, list_data_files
from morphdb.errors import MorphDBError
from morphdb.formatting import format_count, format_list
from morphdb.progress import Progress

WORD_CLASSES = ("NOUN", "PROPN", "VERB", "ADJ")
MIN_VALUE_TOKENS = 30
MIN_TASK_TOKENS = 200
MAX_SAMPLE_TOKENS = 20_000  # all tokens of the sampled sentences, with or without a label
SAMPLE_SEED = 0  # not the study's seed, because a stored input must not change with a setting
MAX_MISSING_LEMMA_SHARE = 0.05  # a larger share gets a note


def read_probe_set(dataset: DatasetSource, language: str, progress: Progress) -> ProbeSet:
    """Return the probe set of a treebank, or of a directory of task files."""
    if isinstance(dataset.content, Path) and (task_files := find_task_files(dataset.content)):
        return read_task_files(task_files, language)
    notes: list[str] = []
    files = list_data_files(dataset, language, progress, notes)
    paths = [file for file in files if isinstance(file, Path) and is_conllu(file, language)]
    if len(paths) < len(files):
        raise MorphDBError(f"{dataset.source} is not a probe set. {FORMAT_HINT}")
    sentences = chain.from_iterable(read_written_conllu(path, language, notes) for path in paths)
    sample = _sample_sentences(sentences, notes)
    if not sample:
        raise MorphDBError(
            " ".join([
                f"{dataset.source} has no features to probe: no token whose UPOS is one of "
                f"{', '.join(WORD_CLASSES)} has a value such as Case=Nom in the column FEATS.",
                "Pass a treebank with features, or a directory of tasks as --probe.",
                *notes,
            ])
        )  # fmt: skip
    tokens = _select_frequent_labels(list(_iter_labelled_tokens(sample)), dataset.source)
    notes += _describe_missing_lemmas(tokens)
    return ProbeSet.from_tokens([sentence.text for sentence in sample], tokens, notes)


@cache
def _parse_labels(tag: str | None) -> Mapping[str, str]:
    """Return the label for each task: `{"NOUN Case": "Nom"}` for the tag `NOUN|Case=Nom`."""
    word_class, *features = (tag or "").split("|")
    if word_class not in WORD_CLASSES:
        return {}
    parts = (feature.partition("=") for feature in features)
    return {f"{word_class} {name}": value for name, _, value in parts if name and value}


def _sample_sentences(
    sentences: Iterable[WrittenSentence], notes: list[str]
) -> list[WrittenSentence]:
    """Return a uniform sample of the sentences that have a label, in their original order.

    It is the longest prefix of a random permutation within MAX_SAMPLE_TOKENS. Only that prefix
    and the next sentence are held in memory.
    """
    rng = Random(SAMPLE_SEED)
    heap: list[tuple[float, int, WrittenSentence]] = []
    sentence_count = token_count = 0
    for sentence in sentences:
        if not any(_parse_labels(token.tag) for token in sentence.tokens):
            continue
        heapq.heappush(heap, (rng.random(), sentence_count, sentence))
        sentence_count += 1
        token_count += len(sentence.tokens)
        while token_count - len(heap[0][2].tokens) > MAX_SAMPLE_TOKENS:
            token_count -= len(heapq.heappop(heap)[2].tokens)
    if token_count > MAX_SAMPLE_TOKENS and len(heap) > 1:
        token_count -= len(heapq.heappop(heap)[2].tokens)
    if len(heap) < sentence_count:
        notes.append(
            f"The probe uses a random sample of {len(heap):,} of its {sentence_count:,} sentences "
            f"with features ({token_count:,} tokens)."
        )
    return [sentence for _, _, sentence in sorted(heap, key=lambda entry: entry[1])]


def _iter_labelled_tokens(sentences: Sequence[WrittenSentence]) -> Iterator[LabelledToken]:
    for key, sentence in enumerate(sentences):
        for index, (token, span) in enumerate(zip(sentence.tokens, sentence.spans, strict=True)):
            for task, label in _parse_labels(token.tag).items() if token.form else ():
                yield LabelledToken(key, *span, index, task, token.form, token.lemma, label, None)


def _select_frequent_labels(tokens: Sequence[LabelledToken], source: str) -> list[LabelledToken]:
    """Return the `tokens` whose label and task reach MIN_VALUE_TOKENS and MIN_TASK_TOKENS."""
    label_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for token in tokens:
        label_counts[token.task][token.label] += 1
    selected_labels: dict[str, dict[str, int]] = {}
    for task, counts in label_counts.items():
        frequent = {label: count for label, count in counts.items() if count >= MIN_VALUE_TOKENS}
        if len(frequent) >= 2 and sum(frequent.values()) >= MIN_TASK_TOKENS:
            selected_labels[task] = frequent
    if not selected_labels:
        task, counts = max(label_counts.items(), key=lambda x: (len(x[1]) > 1, x[1].total()))
        values = [f"{count:,} {label}" for label, count in counts.most_common()]
        raise MorphDBError(
            f"{source} has too few tokens to probe. A task needs {MIN_TASK_TOKENS} tokens, in two "
            f"or more values with {MIN_VALUE_TOKENS} tokens each; the largest, {task}, has "
            f"{format_list(values)}. Pass a larger treebank, or the directory with all its files."
        )
    return [token for token in tokens if token.label in selected_labels.get(token.task, ())]


def _describe_missing_lemmas(tokens: Sequence[LabelledToken]) -> list[str]:
    lemmas = list({(token.sentence_key, token.ordinal): token.lemma for token in tokens}.values())
    missing_count = lemmas.count(None)
    if missing_count <= MAX_MISSING_LEMMA_SHARE * len(lemmas):
        return []
    scope = f" for {format_count(missing_count, 'token')}" * (missing_count < len(lemmas))
    return [
        f"It has no lemmas{scope}, so the probe's folds are by form. Other forms of a test word "
        "may be in the training folds, which raises accuracy."
    ]
