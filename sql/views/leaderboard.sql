-- One row per language, pair set and model.
CREATE VIEW leaderboard AS
WITH scored_models AS (
    FROM ranking_scores WHERE model IS NOT NULL AND learned IS NOT NULL AND test_set IS NULL
),
model_differences AS (FROM leaderboard_differences),
ranks AS (
    FROM rank_models(scored_models, model_differences)
    UNION ALL
    SELECT language, pair_set, model, rank FROM held_out_leaderboard WHERE is_trained
)
SELECT
    language, pair_set,
    coalesce(scores.model, 'spelling') AS model,
    scores.model IS NULL AS is_baseline,
    rank,
    learned, learned_low, learned_high,
    score, covered_score, coverage, lookalike_score, twin_score,
    score_low, score_high, n_pairs, only_spelling, candidate_coverage, test_set
FROM ranking_scores AS scores
LEFT JOIN ranks USING (language, pair_set, model)
ORDER BY
    language, pair_set, is_baseline, test_set NULLS FIRST, rank, learned DESC, score DESC, scores.model;

COMMENT ON VIEW leaderboard IS 'One row per language, pair set and model: rows with the same test_set are scored on the same pairs. _low and _high are 95% intervals.';
COMMENT ON COLUMN leaderboard.is_baseline IS 'True for spelling, a model that only counts letters. The baseline has no rank.';
COMMENT ON COLUMN leaderboard.rank IS '1 plus the number of models on the same test set whose lead over this model is significant. Tied models share a rank.';
COMMENT ON COLUMN leaderboard.learned IS '(score − c) / (1 − c), where c is the larger of lookalike_score and twin_score. The divisor is at least 0.25, and at least c if score is below c.';
COMMENT ON COLUMN leaderboard.score IS 'The mean over relations of correct ÷ listed pairs. A missing pair counts as incorrect.';
COMMENT ON COLUMN leaderboard.covered_score IS 'The mean of correct ÷ covered pairs, over relations with two or more covered pairs.';
COMMENT ON COLUMN leaderboard.coverage IS 'The mean over relations of covered ÷ listed pairs.';
COMMENT ON COLUMN leaderboard.lookalike_score IS 'The score of the spelling control: a random table that is as sensitive to spelling as the model. NULL if the model has too few words to fit it.';
COMMENT ON COLUMN leaderboard.twin_score IS 'The score of the untrained baseline. NULL for a model that has none.';
COMMENT ON COLUMN leaderboard.only_spelling IS 'True if the controls explain the score, so that learned is not clearly above 0. No verdict of the model is then above spelling.';
COMMENT ON COLUMN leaderboard.n_pairs IS 'The number of scored pairs: the listed pairs, excluding the model''s training data.';
COMMENT ON COLUMN leaderboard.candidate_coverage IS 'The share of the words of the vocabulary and the pair set that the model has. Fewer candidates make its questions easier.';
COMMENT ON COLUMN leaderboard.test_set IS 'NULL for all pairs. For a model that was trained on some, the name of the first model with the same held-out pairs; see held_out_leaderboard.';
