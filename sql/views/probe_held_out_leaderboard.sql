-- One row per language, probe set, held-out test set and model.
CREATE VIEW probe_held_out_leaderboard AS
SELECT * RENAME (is_own_test_set AS is_trained)
FROM probe_test_set_scores
WHERE test_set IS NOT NULL
ORDER BY language, probe_set, test_set, is_baseline, rank, accuracy DESC, model;

COMMENT ON VIEW probe_held_out_leaderboard IS 'One row per language, probe set, held-out test set and model that was trained on none of its lemmas: the columns of probe_leaderboard, on the same tokens.';
COMMENT ON COLUMN probe_held_out_leaderboard.is_trained IS 'The test set is this model''s own.';
