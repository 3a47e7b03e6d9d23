CREATE VIEW adaptations AS
SELECT
    language, model, parent, measure, input AS dataset, version, n, value,
    coalesce(value_low, wilson(value, n, -1)) AS value_low,
    coalesce(value_high, wilson(value, n, 1)) AS value_high
FROM adaptation_scores
JOIN stored_models USING (model)
ORDER BY language, ordinal, measure, dataset, list_position(['parent', 'whitened', 'adapted'], version);

COMMENT ON VIEW adaptations IS 'One row per adapted model, measure, dataset and version: the model beside its parent and a control, on held-out data.';
COMMENT ON COLUMN adaptations.measure IS 'learned, on a pair set; tag accuracy, on a lexicon; or similarity, as Spearman''s correlation.';
COMMENT ON COLUMN adaptations.version IS 'parent, whitened or adapted. Whitening alone is the control: it needs no morphology.';
COMMENT ON COLUMN adaptations.n IS 'The pairs or words scored. They are the same for all three versions.';
