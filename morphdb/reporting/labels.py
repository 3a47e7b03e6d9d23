"""The label of a model in tables, sentences and charts."""

from morphdb.storage.models import ModelRecord
from morphdb.storage.study import Study

INPUT_EMBEDDINGS_SUFFIX = " (input embeddings)"


def format_model_label(model: ModelRecord) -> str:
    """Return the model's name, with a suffix if only its input embeddings were measured."""
    return model.name + INPUT_EMBEDDINGS_SUFFIX * model.is_input_embedding


def load_model_labels(study: Study) -> dict[str, str]:
    """Return the label of every model in `study`, by name."""
    return {model.name: format_model_label(model) for model in study.models.list_records()}
