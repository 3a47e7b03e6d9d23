import numpy as np
import pytest

SUFFIX_TAGS = {"a": "NOUN|Sing", "os": "NOUN|Plur", "it": "VERB|Sing", "unt": "VERB|Plur"}


@pytest.fixture(scope="session")
def make_sentences():
    """A generator of a language with 60 stems, whose suffixes and articles determine the tag."""

    def generate_sentences(count=600, *, has_articles=True):
        rng = np.random.default_rng(0)
        stems = ["".join(letters) for letters in rng.choice(list("bcdefghklmp"), (60, 4))]
        sentences = []
        for _ in range(count):
            sentence = []
            for suffix in rng.choice(list(SUFFIX_TAGS), 3):
                sentence.append((f"{suffix.upper()}!" if has_articles else "THE", "DET", None))
                stem = stems[rng.integers(len(stems))]
                sentence.append((stem + suffix, SUFFIX_TAGS[suffix], stem))
            sentences.append(sentence)
        return sentences

    return generate_sentences


@pytest.fixture(scope="session")
def sentences(make_sentences):
    return make_sentences()
