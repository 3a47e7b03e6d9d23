"""The stored untrained baselines. A model refers to its baseline by the name in `twin`."""

from hashlib import sha256

from morphdb.storage.store import Store


class BaselineRepository:
    def __init__(self, store: Store) -> None:
        self._store = store

    def save_state(self, model_name: str, state: bytes) -> None:
        """Give a model a baseline of its own. The pipeline computes its vectors from `state`."""
        name = f"baseline {sha256(state).hexdigest()[:20]} of {model_name}"
        self._store.delete_rows("encoder_states", model=name)
        self._store.insert_row("encoder_states", model=name, state=state)
        self._store.update_rows("stored_models", {"model": model_name}, twin=name)

    def load_state(self, name: str | None) -> bytes | None:
        """Return the state of the baseline `name`, or None if it is the output of an encoder."""
        return self._store.fetch_value("SELECT state FROM encoder_states WHERE model = ?", name)

    def delete_unused(self) -> None:
        query = (
            "(SELECT model FROM twin_embeddings UNION SELECT model FROM encoder_states) "
            "EXCEPT SELECT unnest([model, twin]) FROM stored_models"
        )
        if unused := self._store.fetch_column(query):
            tables = "twin_embeddings", "encoded_words", "encoder_states"
            self._store.delete_rows(*tables, model=unused)
