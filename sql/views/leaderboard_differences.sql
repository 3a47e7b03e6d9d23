CREATE VIEW leaderboard_differences AS
SELECT * EXCLUDE (key)
FROM ranking_differences
ORDER BY language, pair_set, model_a, model_b;

COMMENT ON VIEW leaderboard_differences IS 'One row per language, pair set and two models, both ways round, on the pairs that are held out for both and among the candidates that both have.';
COMMENT ON COLUMN leaderboard_differences.difference IS 'learned_a − learned_b, with a paired 95% interval.';
COMMENT ON COLUMN leaderboard_differences.score_difference IS 'The same for score.';
COMMENT ON COLUMN leaderboard_differences.covered_difference IS 'The same for covered_score.';
COMMENT ON COLUMN leaderboard_differences.learned_a IS 'learned of model_a on these pairs and candidates, with its controls scored in the same way.';
COMMENT ON COLUMN leaderboard_differences.same_candidates IS 'True if the two models have the same candidates. Otherwise learned_a and learned_b can differ from the leaderboard''s values.';
COMMENT ON COLUMN leaderboard_differences.test_set IS 'NULL for all pairs. Otherwise the test set of the trained model, or both names if the two have different ones.';
