CREATE VIEW held_out_differences AS
SELECT * EXCLUDE (key)
FROM held_out_ranking_differences
ORDER BY language, pair_set, test_set, model_a, model_b;

COMMENT ON VIEW held_out_differences IS 'One row per language, pair set, test set and two models of held_out_leaderboard, both ways round: the columns of leaderboard_differences.';
