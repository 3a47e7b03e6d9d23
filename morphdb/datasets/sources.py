"""Resolution of a path, a frame or a name such as `ud:Turkish-IMST` to a dataset's files."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from morphdb.compression import strip_compression_suffixes
from morphdb.datasets.conllu import has_conllu_name
from morphdb.datasets.language_codes import normalize_language_code
from morphdb.errors import MorphDBError
from morphdb.filesystem import compute_digest, compute_fingerprint, compute_frame_digest
from morphdb.formatting import format_list
from morphdb.progress import Progress

if TYPE_CHECKING:
    import polars as pl

MEMORY_SOURCE = "memory"  # the source of an input that was passed as a Python value
MAX_FILES = 5_000
SENTENCE_KINDS = ("corpus", "probe", "treebank")  # the kinds that UniMorph and MorphyNet can't be


class Project(NamedTuple):
    repository: str
    revision: str
    example: str


PROJECTS = {
    "ud": Project("UniversalDependencies/UD_{}", "r2.17", "Turkish-IMST"),
    "unimorph": Project("unimorph/{}", "HEAD", "tur"),  # UniMorph has no releases
    "morphynet": Project("kbatsuren/MorphyNet", "378144f64df58c78db5245af19d16a511ccecf3a", "deu"),
}
DATASET_NAME = re.compile(r"(?i:(ud|unimorph|morphynet)):(.*?)(?:@(\w[\w.-]{0,60}))?")
TREEBANK_NAME = re.compile(r"[A-Za-z_]{1,60}-\w{1,60}")
MORPHYNET_CODES = "cat ces deu eng fin fra hbs hun ita mon pol por rus spa swe"
# Treebanks whose name does not start with a standard language name.
TREEBANK_LANGUAGES = {
    "Buryat": "bxr", "Classical_Chinese": "lzh", "Frisian_Dutch": "qfn", "Hindi_English": "qhe",
    "Maghrebi_Arabic_French": "qaf", "Mbya_Guarani": "gun", "Naija": "pcm",
    "Norwegian-Nynorsk": "nn", "Telugu_English": "qte", "Turkish_English": "qti",
    "Turkish_German": "qtd",
}  # fmt: skip

# The data files of each project's repositories, matched without a compression suffix.
TREEBANK_FILE = re.compile(r"([a-z]{2,3})_\w+-ud-.*")
INFLECTION_FILE = re.compile(r"([a-z]{3})(?:\.\d)?|([a-z]{2,3})\.inflectional\..*")
DERIVATION_FILE = re.compile(r"([a-z]{3})\.derivations|([a-z]{2,3})\.derivational\..*")
TABLE_SUFFIXES = (".txt", ".tsv", ".csv")
IGNORED_PREFIXES = (".", "readme", "license", "licence", "copying")
FORMAT_SUFFIXES = re.compile(r"(\.[A-Za-z][A-Za-z0-9]{0,6})?(\.(gz|bz2|xz|zip))?$")
LICENCE = re.compile(r"(?im)^[#*\s]*licen[cs]e[:*\s]+(\S.{0,150})")


@dataclass(frozen=True)
class DatasetSource:
    """A dataset that has been located, but neither read nor downloaded."""

    kind: str  # pairs, contrasts, lexicon, similarity, probe, treebank or corpus
    name: str  # the default name; empty for a frame
    source: str  # an absolute path, MEMORY_SOURCE, or a dataset name with its revision
    fingerprint: str
    language: str | None = None  # implied by a dataset name or by a clone's file names
    content: Path | pl.DataFrame | None = None  # None for a dataset name


def find_dataset(spec: object, kind: str) -> DatasetSource:
    if isinstance(spec, str) and (m := DATASET_NAME.fullmatch(spec)) and not os.path.lexists(spec):
        return _find_named_dataset(m[1].lower(), m[2], m[3], kind)
    if hasattr(spec, "write_csv"):
        import polars as pl

        if isinstance(spec, pl.DataFrame):
            return DatasetSource(kind, "", MEMORY_SOURCE, compute_frame_digest(spec), content=spec)
    if not isinstance(spec, str | os.PathLike):
        raise MorphDBError(
            f"Pass the {kind} as a path, a name such as ud:Turkish-IMST or a polars frame; got "
            f"{type(spec).__name__}."
        )
    try:
        path = Path(spec).expanduser().resolve()
        path.stat()
        name, language = FORMAT_SUFFIXES.sub("", path.name, count=1) or path.name, None
        if path.is_dir():
            list_files(path)  # rejects a directory over MAX_FILES before it is hashed
            language = _detect_clone_language(path, kind)
            name = path.name.removeprefix("UD_") if language else path.name
        return DatasetSource(kind, name, str(path), compute_fingerprint(path), language, path)
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise MorphDBError(f"Can't read the {kind} at {spec}: {reason}.") from error


def _find_named_dataset(project: str, key: str, revision: str | None, kind: str) -> DatasetSource:
    import langcodes

    if kind == "similarity" or (kind in SENTENCE_KINDS and project != "ud"):
        missing = "scores; pass a file" if kind == "similarity" else "sentences; pass a treebank"
        raise MorphDBError(f"{project}:{key} can't be the {kind}, because it has no {missing}.")
    if project == "ud" and TREEBANK_NAME.fullmatch(key := key.removeprefix("UD_")):
        name, language = key, _find_treebank_language(key)
    elif project != "ud" and re.fullmatch(r"[a-z]{2,3}", key := key.lower()):
        if len(key) == 2 and langcodes.tag_is_valid(key):
            key = langcodes.Language.get(key, normalize=False).to_alpha3()
        if project == "morphynet" and key not in MORPHYNET_CODES.split():
            raise MorphDBError(f"MorphyNet has no {key!r}. Its languages are {MORPHYNET_CODES}.")
        name, language = f"{project}-{key}", normalize_language_code(key)
    else:
        example = f"{project}:{PROJECTS[project].example}"
        raise MorphDBError(f"{project}:{key} is not a dataset name; expected one like {example}.")
    source = f"{project}:{key}@{revision or PROJECTS[project].revision}"
    return DatasetSource(kind, name, source, compute_digest(source), language)


def _find_treebank_language(name: str) -> str | None:
    import langcodes

    language_name = name.partition("-")[0]
    code = TREEBANK_LANGUAGES.get(name) or TREEBANK_LANGUAGES.get(language_name)
    try:
        code = code or str(langcodes.find(language_name.replace("_", " "), "en"))
        return normalize_language_code(code)
    except LookupError:
        return None


def _detect_clone_language(directory: Path, kind: str = "pairs") -> str | None:
    table_patterns = () if kind in SENTENCE_KINDS else (INFLECTION_FILE, DERIVATION_FILE)
    patterns = TREEBANK_FILE, *table_patterns
    codes = {code for pattern in patterns for code in _match_files(directory, pattern).values()}
    return codes.pop() if len(codes) == 1 else None


def _match_files(directory: Path, pattern: re.Pattern[str]) -> dict[Path, str]:
    """Return the language code of each file that matches `pattern`. `ces` shadows `ces.xz`."""
    paths = sorted(directory.iterdir(), reverse=True)
    files = {strip_compression_suffixes(path).name: path for path in paths if path.is_file()}
    return {
        file: normalize_language_code(match[match.lastindex or 0])
        for name, file in reversed(files.items())
        if (match := pattern.fullmatch(name)) and (file.suffix or _is_table(file))
    }


def _is_table(file: Path) -> bool:
    """Distinguish a UniMorph table such as `tur` from an unrelated file such as `log`."""
    with file.open("rb") as stream:
        return re.search(rb"\t.*\t|git-lfs", stream.read(1 << 16)) is not None


def list_files(directory: Path) -> list[Path]:
    """Return the files under `directory`, except hidden files, READMEs and licences."""
    files: list[Path] = []
    n_entries = 0
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [n for n in subdirectories if not n.startswith((".", "__MACOSX"))]
        n_entries += len(names) + len(subdirectories)
        if n_entries > MAX_FILES:
            raise MorphDBError(
                f"{directory} has more than {MAX_FILES:,} files. Pass the data files' directory."
            )
        files += (Path(parent, n) for n in names if not n.lower().startswith(IGNORED_PREFIXES))
    return sorted(files)


def resolve_source_revision(dataset: DatasetSource, progress: Progress) -> str:
    """Return `dataset.source`, with `HEAD` replaced by the commit that was downloaded."""
    return _download_dataset(dataset, progress)[1] if dataset.content is None else dataset.source


def list_data_files(
    dataset: DatasetSource, language: str, progress: Progress, notes: list[str]
) -> Sequence[Path | pl.DataFrame]:
    """Return the files or the frame to read, downloading if necessary. Appends to `notes`."""
    if (root := dataset.content) is None:
        root, _, attribution = _download_dataset(dataset, progress)
        notes.append(attribution)
    if not isinstance(root, Path) or not root.is_dir():
        return [root]
    # A clone of MorphyNet has a subdirectory for each language.
    children = [root / code for code in MORPHYNET_CODES.split() if (root / code).is_dir()]
    if by_language := {code: path for path in children if (code := _detect_clone_language(path))}:
        if language not in by_language:
            raise MorphDBError(f"{root} has no {language!r}. Pass a directory like {children[0]}.")
        root = by_language[language]
    files = list_files(root)
    tables = [f for f in files if strip_compression_suffixes(f).suffix.lower() in TABLE_SUFFIXES]
    if treebank := [file for file in files if file.parent == root and has_conllu_name(file)]:
        codes = set(_match_files(root, TREEBANK_FILE).values())
        if (others := codes - {language}) and not dataset.language:
            notes.append(f"It has files named for {min(others)!r}, but is read as {language!r}.")
        if tables and not codes:  # a UD release has a plain-text copy of each file
            names = format_list([file.name for file in tables], 3)
            notes.append(f"Read only its CoNLL-U files, and not {names}.")
        return sorted(treebank, key=lambda file: "train" not in file.name)
    if nested := [f for f in files if has_conllu_name(f) and TREEBANK_FILE.fullmatch(f.name)]:
        raise MorphDBError(f"{root} contains treebanks. Pass one, such as {nested[0].parent}.")
    if dataset.kind in SENTENCE_KINDS:
        raise MorphDBError(f"{dataset.source} is a directory but not a treebank. Pass its files.")
    inflected, derived = (list(_match_files(root, p)) for p in (INFLECTION_FILE, DERIVATION_FILE))
    # Given both kinds of file, MorphyNet's pairs are derivations and UniMorph's are inflections.
    prefers_derived = derived and (not inflected or ".derivational." in derived[0].name)
    if dataset.kind == "pairs" and prefers_derived:
        return derived
    if derived and not inflected:
        raise MorphDBError(f"{dataset.source} has only derivations. Pass it as --pairs.")
    if not (inflected or tables):
        raise MorphDBError(
            f"{dataset.source} is not a treebank, UniMorph or MorphyNet language, and has no .txt, "
            ".tsv or .csv files. Pass the file to read."
        )
    return inflected or tables


def _download_dataset(dataset: DatasetSource, progress: Progress) -> tuple[Path, str, str]:
    """Return the directory, the source with a fixed revision, and a licence and citation note."""
    from morphdb.datasets.downloads import download_repository

    project, key, revision = re.split("[:@]", dataset.source)
    repository = PROJECTS[project].repository.format(key)
    root, commit = download_repository(repository, revision, progress)
    source = f"{project}:{key}@{commit if commit and revision == 'HEAD' else revision}"
    readmes = [file for file in root.iterdir() if file.name.lower().startswith("readme")]
    licences = LICENCE.findall("\n".join(file.read_text(errors="replace") for file in readmes))
    licence = licences[-1].strip() if licences else "in its repository"
    attribution = (
        f"{source} is under the licence {licence}. For how to cite it, see https://github.com/"
        f"{repository}{' and https://unimorph.github.io' * (project == 'unimorph')}"
    )
    return root / key if project == "morphynet" else root, source, attribution
