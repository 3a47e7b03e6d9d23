-- One row per language, pair set and model, with the models in the order of their addition.
SELECT model_summary.* FROM model_summary JOIN models USING (language, model)
ORDER BY language, pair_set, ordinal
