"""The grouping of models into test sets, so that compared models are scored on the same items."""

from collections.abc import Hashable, Mapping, Set
from typing import NamedTuple


class ItemSplit(NamedTuple):
    """One model's split of a dataset. `held_out` is only read if `training` is not empty."""

    training: Set[Hashable]
    held_out: Set[Hashable]


def group_models(splits: Mapping[str, ItemSplit]) -> dict[str | None, list[str]]:
    """Return the sorted model names of each test set, by the test set's name.

    The main test set, None, has the models without training items. A trained model's test set has
    every model that was trained on none of its held-out items. It has the name of the first model
    in `splits` that gives this group.
    """
    names: dict[tuple[str, ...], str | None] = {}
    if untrained := tuple(sorted(name for name, split in splits.items() if not split.training)):
        names[untrained] = None
    for name, (training, held_out) in splits.items():
        if training and held_out:
            models = (other for other in splits if splits[other].training.isdisjoint(held_out))
            names.setdefault(tuple(sorted(models)), name)
    return {name: list(models) for models, name in names.items()}
