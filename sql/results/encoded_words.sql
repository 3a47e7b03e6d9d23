CREATE TABLE IF NOT EXISTS skipped_datasets (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE skipped_datasets IS 'One row per model and dataset that it is not scored on, because its checkpoint is gone and the dataset has words that it never encoded.';
COMMENT ON COLUMN skipped_datasets.kind IS 'The kind of dataset; or vocabulary, which excludes the model from the whole language.';
