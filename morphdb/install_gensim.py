"""`python -m morphdb.install_gensim` installs gensim, which pip alone can't on Python 3.14.

gensim 4.4.0 has no wheel for it, and its source release holds C files from a Cython too old for
it. Without those files, gensim's own build makes new ones.
"""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

VERSION = "4.4.0"
# The release lacks the Cython source of its Levenshtein index, so the lines that name that go.
LEFT_OUT = {"setup.py": "fastss", "gensim/similarities/__init__.py": "levenshtein"}


def main() -> None:
    if not find_spec("pip"):
        sys.exit("Error: this environment has no pip. Run `python -m ensurepip` first.")
    if _pip("install", "--only-binary", "gensim", f"gensim>={VERSION}").returncode == 0:
        print("gensim is installed.")
        return
    print(f"Compiling gensim {VERSION}, which takes about a minute.", flush=True)
    with TemporaryDirectory(prefix="morphdb-") as folder:
        only_source = "--no-deps", "--no-binary", "gensim"
        done = _pip("download", *only_source, "--dest", folder, f"gensim=={VERSION}")
        if done.returncode:
            sys.exit(f"{done.stderr}\nError: pip could not download gensim.")
        shutil.unpack_archive(Path(folder, f"gensim-{VERSION}.tar.gz"), folder, filter="data")
        remove_stale_code(source := Path(folder, f"gensim-{VERSION}"))
        done = _pip("install", str(source))
    if done.returncode:
        sys.exit(
            f"{done.stderr[-2000:]}\nError: gensim did not compile. It needs a C++ compiler and "
            "Python's headers. In a conda environment, install conda-forge's gensim instead."
        )
    print("gensim is installed.")


def remove_stale_code(source: Path) -> None:
    for cython in source.rglob("*.pyx"):
        for suffix in ".c", ".cpp":
            cython.with_suffix(suffix).unlink(missing_ok=True)
    for name, word in LEFT_OUT.items():
        lines = (source / name).read_bytes().splitlines(keepends=True)
        (source / name).write_bytes(b"".join(line for line in lines if word.encode() not in line))


def _pip(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "pip", *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


if __name__ == "__main__":
    main()
