-- One row per language, pair set, test set and model.
CREATE VIEW held_out_leaderboard AS
WITH scored_models AS (FROM held_out_ranking_scores WHERE model IS NOT NULL AND learned IS NOT NULL),
model_differences AS (FROM held_out_differences)
SELECT
    language, pair_set,
    coalesce(scores.model, 'spelling') AS model,
    scores.model IS NULL AS is_baseline,
    rank,
    learned, learned_low, learned_high,
    score, covered_score, coverage, lookalike_score, twin_score,
    score_low, score_high, n_pairs, only_spelling, candidate_coverage, test_set, is_trained
FROM held_out_ranking_scores AS scores
LEFT JOIN rank_on_test_sets(scored_models, model_differences) USING (language, pair_set, test_set, model)
ORDER BY language, pair_set, test_set, is_baseline, rank, learned DESC, score DESC, scores.model;

COMMENT ON VIEW held_out_leaderboard IS 'One row per language, pair set, test set and model that was trained on none of its pairs: the columns of leaderboard, on the pairs that a trained model held out.';
COMMENT ON COLUMN held_out_leaderboard.test_set IS 'The name of the first model that held out exactly these pairs.';
COMMENT ON COLUMN held_out_leaderboard.is_trained IS 'True if this is the model''s own test set.';
