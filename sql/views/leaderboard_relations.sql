CREATE VIEW leaderboard_relations AS
WITH counts AS (
    SELECT
        language, pair_set, model, relation,
        count(*) FILTER (NOT scored) AS n_unscored,
        count(*) FILTER (scored) AS n_covered,
        count(*) FILTER (scored AND correct) AS n_correct,
        count(*) FILTER (scored AND twin_correct) AS n_twin_correct,
        count(*) FILTER (scored AND control_correct) AS n_control_correct,
        count(control_correct) > 0 AS has_control,
        count(twin_correct) > 0 AS has_twin
    FROM common_answers
    GROUP BY ALL
),
listed AS (
    SELECT * RENAME (n_pairs AS n_listed) FROM ranked_relations
),
entries AS (
    SELECT language, pair_set, model, test_set FROM ranking_scores
)
SELECT
    entries.language, entries.pair_set,
    coalesce(entries.model, 'spelling') AS model,
    entries.model IS NULL AS is_baseline,
    listed.relation, relation_group,
    CASE WHEN is_baseline THEN coalesce(n_covered, 0) ELSE n_listed - coalesce(n_unscored, 0) END
        AS n_pairs,
    coalesce(n_covered, 0) AS n_covered,
    coalesce(n_correct, 0) AS n_correct,
    coalesce(n_correct, 0) / nullif(n_pairs, 0) AS score,
    wilson(score, n_pairs, -1) AS score_low,
    wilson(score, n_pairs, 1) AS score_high,
    CASE WHEN has_twin THEN n_twin_correct / nullif(n_pairs, 0) END AS twin_score,
    CASE WHEN has_control THEN n_control_correct / nullif(n_pairs, 0) END AS lookalike_score,
    test_set
FROM entries
JOIN listed USING (language, pair_set)
LEFT JOIN counts
    ON counts.language = entries.language
    AND counts.pair_set = entries.pair_set
    AND counts.relation = listed.relation
    AND counts.model IS NOT DISTINCT FROM entries.model
ORDER BY 1, 2, 4, 3, 5;

COMMENT ON VIEW leaderboard_relations IS 'One row per language, pair set, model and relation: the counts behind the leaderboard.';
COMMENT ON COLUMN leaderboard_relations.n_pairs IS 'The pairs listed, less those in the model''s training data. The baseline is scored on a sample of a very large set.';
COMMENT ON COLUMN leaderboard_relations.score IS 'n_correct ÷ n_pairs, with a 95% interval. twin_score and lookalike_score are the same for the untrained baseline and the spelling control.';
