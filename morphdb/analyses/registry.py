"""The analyses that every study runs. The runner orders them by their `requires`."""

from morphdb.analyses.adaptation import AdaptationComparison
from morphdb.analyses.analogies import Analogies
from morphdb.analyses.encoded_words import EncodedWords
from morphdb.analyses.error_types import ErrorTypes
from morphdb.analyses.offsets import Offsets, RandomBaseline
from morphdb.analyses.probe import LinearProbe, ProbeRanking
from morphdb.analyses.ranking import Ranking
from morphdb.analyses.shared_candidates import SharedCandidates
from morphdb.analyses.significance import Significance
from morphdb.analyses.similarity import SharedSimilarity, Similarity
from morphdb.analyses.tags import LexiconTags, SharedTags, SharedWords

ANALYSES = (
    EncodedWords,
    Analogies,
    RandomBaseline,
    Offsets,
    Significance,
    SharedCandidates,
    LexiconTags,
    Similarity,
    ErrorTypes,
    Ranking,
    SharedWords,
    AdaptationComparison,
    SharedTags,
    SharedSimilarity,
    LinearProbe,
    ProbeRanking,
)
