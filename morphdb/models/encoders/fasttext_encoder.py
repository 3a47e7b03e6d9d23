"""The encoder of a fastText `.bin` file."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from morphdb.compression import create_read_error
from morphdb.filesystem import compute_fingerprint
from morphdb.models.encoder import Encoder, EncoderOutput, validate_fingerprint
from morphdb.models.location import FileLocation
from morphdb.models.metadata import EncoderSpec
from morphdb.progress import Progress


class FastTextEncoder(Encoder):
    kind = "fasttext"
    has_word_list = True

    def __init__(self, spec: EncoderSpec) -> None:
        self._location = FileLocation(Path(spec.options["path"]), spec.options["member"])
        self._fingerprint = spec.options["pin"]
        self._model: Any = None  # a FastTextModel, loaded on first use

    def encode_words(
        self, words: Sequence[str], outputs: Collection[str], progress: Progress
    ) -> Iterator[EncoderOutput]:
        from morphdb.models.encoders.fasttext import load_fasttext

        path = self._location.path
        try:
            fingerprint = compute_fingerprint(path) if path.is_file() else ""
            validate_fingerprint(self._location, self._fingerprint, fingerprint)
            self._model = self._model or load_fasttext(self._location)
        except OSError as error:
            raise create_read_error(self._location, error) from error
        yield from self._model.embed_words(words, outputs, progress)
