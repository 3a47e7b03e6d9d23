-- One row per language, probe set and two models, both ways round.
CREATE VIEW probe_differences AS
SELECT
    language, dataset AS probe_set, model_a, model_b,
    difference, difference_low, difference_high, n_tokens, test_set
FROM probe_score_differences
WHERE is_own_test_set
ORDER BY language, probe_set, model_a, model_b;

COMMENT ON VIEW probe_differences IS 'One row per language, probe set and two models, both ways round, on the tokens that are held out for both.';
COMMENT ON COLUMN probe_differences.difference IS 'The accuracy of model_a less that of model_b, with a paired 95% interval over lemmas.';
COMMENT ON COLUMN probe_differences.test_set IS 'NULL if neither model was trained on tags of the probe set''s lemmas.';
