-- One row per language, probe set, held-out test set and two models, both ways round.
CREATE VIEW probe_held_out_differences AS
SELECT
    language, dataset AS probe_set, model_a, model_b,
    difference, difference_low, difference_high, n_tokens, test_set
FROM probe_score_differences
WHERE NOT is_own_test_set
ORDER BY language, probe_set, test_set, model_a, model_b;

COMMENT ON VIEW probe_held_out_differences IS 'One row per language, probe set, held-out test set and two models of probe_held_out_leaderboard, both ways round.';
