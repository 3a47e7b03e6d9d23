"""The dataset readers, with the arguments that a study passes to them."""

from morphdb.datasets import (
    affix_lists,
    contrasts,
    lexicon,
    pairs,
    probe_treebanks,
    similarity_sets,
    vocabularies,
)
from morphdb.datasets.pair_set import Vocabulary
from morphdb.datasets.rules.generation import generate_pairs
from morphdb.datasets.sources import find_dataset
from morphdb.progress import Progress


def wrap_reader(read, kind):
    def read_spec(spec, language=None):
        dataset = find_dataset(spec, kind)
        return read(dataset, language or dataset.language or "en", Progress())

    return read_spec


read_pairs = wrap_reader(pairs.read_pairs, "pairs")
read_contrasts = wrap_reader(contrasts.read_contrasts, "contrasts")
read_lexicon = wrap_reader(lexicon.read_lexicon, "lexicon")
read_similarity = wrap_reader(similarity_sets.read_similarity, "similarity")
read_probe_set = wrap_reader(probe_treebanks.read_probe_set, "probe")


def read_vocabulary(path):
    return vocabularies.read_vocabulary(path, "en")


def read_affixes(path):
    return affix_lists.read_affixes(path, "en")


def read_triples(spec, language=None, read=read_pairs):
    """Return the (relation, root, derived) rows of a dataset."""
    return read(spec, language).pairs.select("relation", "root", "derived").rows()


def generate_triples(words, rule, language="en", affixes=None, *, folded=False):
    """Return the (relation, root, derived) rows that `rule` finds in `words`."""
    vocabulary = Vocabulary(words=words, source="test", folded=folded)
    pairs = generate_pairs(vocabulary, rule=rule, language=language, affixes=affixes).pairs
    return pairs.select("relation", "root", "derived").rows()


def format_conllu(*tokens):
    """Return one CoNLL-U sentence, from tokens such as `cats cat NOUN Number=Plur`."""
    template = "{}\t{}\t{}\t{}\t_\t{}\t0\troot\t_\t_\n"
    return "".join(template.format(i, *token.split()) for i, token in enumerate(tokens, 1)) + "\n"
