CREATE VIEW models AS
SELECT
    model, language, n_words, dim, source, fingerprint, row_limit, key_pattern, corpora, notes,
    ordinal, parent, layer, revision, recipe,
    encoder IS NOT NULL AS is_encoder
FROM stored_models
JOIN model_languages USING (model)
ORDER BY ordinal, language;

COMMENT ON VIEW models IS 'One row per model and language that it is studied in.';
COMMENT ON COLUMN models.n_words IS 'Its rows of embeddings.';
COMMENT ON COLUMN models.corpora IS 'The files that a trained model was trained on.';
COMMENT ON COLUMN models.notes IS 'What was repaired when the model was read.';
COMMENT ON COLUMN models.ordinal IS 'The order of arrival, which also picks the colour in charts.';
COMMENT ON COLUMN models.parent IS 'The model that it was adapted from.';
COMMENT ON COLUMN models.layer IS 'A number or output, for a layer of a transformer.';
COMMENT ON COLUMN models.revision IS 'The commit of a model from the hub.';
COMMENT ON COLUMN models.recipe IS 'How it was trained or adapted.';
COMMENT ON COLUMN models.is_encoder IS 'It can give any word a vector. A table has a fixed list of words.';
