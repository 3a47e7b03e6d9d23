-- One row per language, probe set, test set and model. Both probe leaderboards select from it.
CREATE VIEW probe_test_set_scores AS
WITH scores AS (
    SELECT
        probe_scores.*, base_model, layer,
        first(model) OVER (
            PARTITION BY language, dataset, test_set, base_model, layer IS NULL
            ORDER BY accuracy DESC, ordinal
        ) AS best_layer_model
    FROM probe_scores LEFT JOIN stored_models USING (model)
),
competitors AS (
    SELECT language, dataset AS pair_set, test_set, model FROM scores WHERE model IS NOT NULL
),
differences AS (
    SELECT *, dataset AS pair_set
    FROM probe_score_differences
    WHERE test_set IS NULL OR NOT is_own_test_set
)
SELECT
    scores.language,
    scores.dataset AS probe_set,
    coalesce(scores.model, 'spelling') AS model,
    scores.model IS NULL AS is_baseline,
    rank,
    scores.* EXCLUDE (language, dataset, model, test_set, is_own_test_set, key),
    CASE WHEN scores.model IS NOT NULL THEN coalesce(difference_low <= 0, true) END
        AS ties_with_best_layer,
    scores.test_set,
    scores.is_own_test_set
FROM scores
LEFT JOIN rank_on_test_sets(competitors, differences) AS ranks
    ON (ranks.language, ranks.pair_set, ranks.model) = (scores.language, scores.dataset, scores.model)
    AND ranks.test_set IS NOT DISTINCT FROM scores.test_set
LEFT JOIN differences
    ON (differences.language, differences.dataset) = (scores.language, scores.dataset)
    AND differences.test_set IS NOT DISTINCT FROM scores.test_set
    AND model_a = best_layer_model AND model_b = scores.model;

COMMENT ON VIEW probe_test_set_scores IS 'One row per language, probe set, test set and model: the rows of probe_leaderboard and of probe_held_out_leaderboard.';
