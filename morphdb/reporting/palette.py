"""The colour and the marker shape of each model, and the colour of each verdict."""

from collections.abc import Mapping
from dataclasses import dataclass

from morphdb.storage.study import Study

# Petroff's ten colours for colour-blind readers. The greys are last, as baselines are grey too.
MODEL_COLOURS = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#832db6", "#92dadd"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#94a4a2"),
)
# In the order of formatting.VERDICTS.
VERDICT_COLOURS = "#14532d", "#74c19a", "#f3e3a1", "#d3ecd9", "#f6d5bd", "#f1f3f5"
STAR = "M0,-1.2L.3,-.4L1.15,-.37L.48,.16L.7,.97L0,.5L-.7,.97L-.48,.16L-1.15,-.37L-.3,-.4Z"
HOURGLASS = "M-.9,-.9H.9L-.9,.9H.9Z"
MODEL_SHAPES = (
    *("circle", "square", "triangle-up", "diamond", "cross"),
    *("triangle-down", STAR, "triangle-right", HOURGLASS, "triangle-left"),
)


@dataclass(frozen=True)
class ModelStyle:
    name: str
    colour: str
    shape: str


def get_model_styles(study: Study) -> dict[str, ModelStyle]:
    """Return the style of every model in `study`, by name, so that all charts agree."""
    ordinals = study.store.fetch_frame("SELECT model, ordinal FROM models")
    return assign_model_styles(dict(ordinals.rows()))


def assign_model_styles(ordinals: Mapping[str, int]) -> dict[str, ModelStyle]:
    """Return a style for each model name. No colour is repeated until all ten are in use."""
    styles, used_indices, colour_count = {}, set[int](), len(MODEL_COLOURS)
    for name, ordinal in sorted(ordinals.items(), key=lambda item: item[1]):
        # Linear probing: removed models leave unused colours for ordinals of ten or more.
        candidates = [(ordinal + step) % colour_count for step in range(colour_count)]
        index = next((index for index in candidates if index not in used_indices), candidates[0])
        used_indices.add(index)
        shape = MODEL_SHAPES[(index + ordinal // colour_count) % len(MODEL_SHAPES)]
        styles[name] = ModelStyle(name, MODEL_COLOURS[index], shape)
    return styles
