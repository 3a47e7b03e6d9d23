"""Does a word embedding encode morphology? Affix by affix, with the evidence."""

from morphdb.database import Database
from morphdb.errors import MorphDBError
from morphdb.models.embedding import Embedding
from morphdb.progress import Progress
from morphdb.version import VERSION as __version__

__all__ = ["Database", "Embedding", "MorphDBError", "Progress", "__version__"]
