"""Opening a study for a command, with results that match its inputs and this version's analyses."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from morphdb.models.encoder import Encoder
from morphdb.progress import Progress
from morphdb.storage.connection import open_for_write, open_read_only
from morphdb.storage.errors import StudyInUseError, UnwritableError
from morphdb.storage.schema import is_format_current
from morphdb.storage.study import Study
from morphdb.version import VERSION


def update_results(study: Study, *, has_more_models: bool = False) -> None:
    """Derive vocabularies, rule pairs and results from the inputs. The caller commits.

    With `has_more_models`, the analyses that the next model would invalidate are deferred.
    """
    from morphdb.analyses.registry import ANALYSES
    from morphdb.commands.languages import prepare_languages
    from morphdb.pipeline.runner import run_analyses

    prepare_languages(study)
    run_analyses(study, ANALYSES, defer=has_more_models)


@contextmanager
def read_study(
    path: Path,
    progress: Progress,
    encoders: dict[str, Encoder] | None = None,
    *,
    for_query: bool = False,
) -> Iterator[Study]:
    """Yield the study read-only, after updating any results of another morphdb version."""
    with open_read_only(path, progress, for_query=for_query) as store:
        study = Study(store, progress, encoders)
        if not is_format_current(store) or study.results.get_version() == VERSION:
            yield study
            return
    write_error = None
    try:
        with open_for_write(path, progress) as store:
            update_results(Study(store, progress, encoders))
            store.commit()
    except (StudyInUseError, UnwritableError) as error:
        write_error = error
    with open_read_only(path, progress, for_query=for_query) as store:
        study = Study(store, progress, encoders)
        if write_error and _has_outdated_results(study):
            message = f"Some results must be recomputed for morphdb {VERSION}, but: {write_error}"
            if not for_query:
                raise type(write_error)(f"{message} Meanwhile `sql` can read the study.")
            progress.say(message)
        yield study


def _has_outdated_results(study: Study) -> bool:
    from morphdb.analyses.registry import ANALYSES
    from morphdb.pipeline.runner import has_pending_work

    return has_pending_work(study, ANALYSES)
