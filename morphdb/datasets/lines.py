"""Lines of a text file in any supported encoding and compression."""

import io
from collections.abc import Iterator
from pathlib import Path

from morphdb import compression
from morphdb.datasets.orthography import normalize_nfc
from morphdb.errors import MorphDBError

MAX_LINE_LENGTH = 1 << 27  # characters; the text8 corpus is one line of 100 million
SAMPLE_BYTES = 1 << 22
BLOCK_CHARACTERS = 1 << 16
CODEC_SUFFIXES = (*compression.COMPRESSION_SUFFIXES, ".zst", ".lz4")
UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
CODE_PAGES = {  # the Windows code page of each language; the default is cp1252
    "cp1250": "bs cs dsb hr hsb hu pl ro sh sk sl sq tk",
    "cp1251": "ba be bg kk ky mk mn ru sah sr tg tt uk",
    "cp1253": "el",
    "cp1254": "az tr uz",
    "cp1255": "he yi",
    "cp1256": "ar fa ug ur",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "cp874": "th",
    "cp932": "ja",
    "cp949": "ko",
    "gb18030": "zh",
}


def read_lines(
    path: Path, language: str = "", *, max_length: int = MAX_LINE_LENGTH, keep_ends: bool = False
) -> Iterator[str]:
    """Yield every line of `path` in NFC, decoded as Unicode or by the code page of `language`."""
    path = Path(path)
    if path.exists() and not path.is_file():
        # Encoding detection opens the file too, which would consume the start of a pipe.
        kind = "a directory" if path.is_dir() else "a pipe or a device"
        raise MorphDBError(f"{path} is {kind}. Pass the path of a text file.")
    member = _find_only_member(path) if path.suffix.lower() == ".zip" else None
    n_lines = 0
    try:
        with compression.open_decompressed(path, member, suffixes=CODEC_SUFFIXES) as (stream, _):
            encoding = _detect_encoding(stream.read(SAMPLE_BYTES), path, language)
        with (
            compression.open_decompressed(path, member, suffixes=CODEC_SUFFIXES) as (stream, _),
            io.TextIOWrapper(stream, encoding, "surrogateescape", newline="") as text,
        ):
            # Validating blocks of whole lines is several times faster than validating each line.
            while block := text.read(BLOCK_CHARACTERS) + text.readline(max_length + 1):
                if not n_lines:
                    head = block[:100].encode(errors="replace")
                    compression.reject_known_formats(head, path, ["git-lfs", "html", "rtf"])
                lines = io.StringIO(block, newline="").readlines()
                stripped = [line.rstrip("\r\n") for line in lines]
                if max(map(len, stripped)) > max_length:
                    index = [len(line) > max_length for line in stripped].index(True)
                    raise MorphDBError(
                        f"{path}, line {n_lines + index + 1} is longer than the limit of "
                        f"{max_length:,} characters. Check the path, or split the line."
                    )
                lines = lines if keep_ends else stripped
                if not block.isascii():
                    block.encode()  # raises on the bytes that the decoder escaped
                    # Concatenated files have a BOM at the start of each part.
                    lines = [normalize_nfc(line.lstrip("\ufeff")) for line in lines]
                n_lines += len(lines)
                yield from lines
    except UnicodeEncodeError as error:
        line_number = n_lines + 1 + error.object.count("\n", 0, error.start)
        raise MorphDBError(
            f"{path}, line {line_number} is not {encoding} text. Save the whole file as UTF-8. If "
            "it is in another language's Windows code page, pass that language as --language."
        ) from None
    except (UnicodeError, ImportError) as error:  # the latter: a codec that is not installed
        raise compression.create_read_error(path, error) from error


def _find_only_member(archive: Path) -> str:
    names = [name for name in compression.list_zip_members(archive) if "__MACOSX" not in name]
    if len(names) != 1:
        raise MorphDBError(f"{archive} has {len(names):,} files. Extract it and pass a directory.")
    return names[0]


def _detect_encoding(sample: bytes, path: Path, language: str) -> str:
    import chardet

    page = next((page for page, codes in CODE_PAGES.items() if language in codes.split()), "cp1252")
    # chardet rejects UTF-8 for one invalid byte, and the code page would then corrupt every accent.
    valid = sample.decode(errors="ignore").encode()
    is_mostly_utf8 = len(valid.translate(None, bytes(range(128)))) >= len(sample) - len(valid)
    encodings = UNICODE_ENCODINGS if is_mostly_utf8 else (*UNICODE_ENCODINGS, page)
    result = chardet.detect(
        sample, max_bytes=SAMPLE_BYTES, include_encodings=encodings, no_match_encoding="utf-8"
    )
    if result["encoding"] is None:
        raise MorphDBError(
            f"{path} is not a text file (its type is {result['mime_type']}). "
            "Extract an archive; save a spreadsheet as CSV in UTF-8."
        )
    return result["encoding"]
