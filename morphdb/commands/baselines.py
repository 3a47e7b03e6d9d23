"""Bringing the untrained baselines of an earlier morphdb's models up to date."""

from morphdb.storage.models import compute_adapted_fingerprint
from morphdb.storage.study import Study


def update_baselines(study: Study) -> None:
    """Give each adapted model its baseline, if the study has the inputs that it was made from."""
    study.models.delete_ngram_baselines()
    pending = [record for record in study.models.list_records() if record.lacks_required_baseline]
    while pending:
        # A child's baseline is built on its parent's, and --replace can reverse their order.
        names = {record.name for record in pending}
        record = next((record for record in pending if record.parent not in names), pending[0])
        pending.remove(record)
        parent, settings = study.models.find_parent(record), record.adaptation_settings
        if not (parent and settings):
            continue
        if compute_adapted_fingerprint(study.store, parent, settings) == record.fingerprint:
            from morphdb.commands.adapt import prepare_adaptation

            study.progress.say(f"Adding the untrained baseline of {record.name}.")
            adaptation = prepare_adaptation(study, parent, settings, child_name=record.name)
            study.models.baselines.save_state(record.name, adaptation.create_baseline_state())
