CREATE VIEW held_out_relations AS
WITH entries AS (
    SELECT language, pair_set, test_set, coalesce(model, '') AS model FROM held_out_ranking_scores
),
training_pairs AS (
    SELECT language, pair_set, model AS test_set, relation, pair FROM common_answers WHERE NOT scored
),
training_counts AS (
    SELECT language, pair_set, test_set, relation, count(*) AS n_unscored FROM training_pairs GROUP BY ALL
),
answers AS (
    SELECT * REPLACE (coalesce(model, '') AS model) FROM common_answers WHERE scored
),
counts AS (
    SELECT
        language, pair_set, test_set, model, relation,
        count(*) AS n_covered,
        count(*) FILTER (correct) AS n_correct,
        sum(twin_correct::INTEGER) AS n_twin_correct,
        sum(control_correct::INTEGER) AS n_control_correct
    FROM entries
    JOIN answers USING (language, pair_set, model)
    ANTI JOIN training_pairs USING (language, pair_set, test_set, pair)
    GROUP BY ALL
),
listed AS (
    SELECT * RENAME (n_pairs AS n_listed) FROM ranked_relations
)
SELECT
    language, pair_set,
    coalesce(nullif(entries.model, ''), 'spelling') AS model,
    entries.model = '' AS is_baseline,
    relation, relation_group,
    CASE WHEN is_baseline THEN coalesce(n_covered, 0) ELSE n_listed - coalesce(n_unscored, 0) END
        AS n_pairs,
    coalesce(n_covered, 0) AS n_covered,
    coalesce(n_correct, 0) AS n_correct,
    coalesce(n_correct, 0) / nullif(n_pairs, 0) AS score,
    wilson(score, n_pairs, -1) AS score_low,
    wilson(score, n_pairs, 1) AS score_high,
    n_twin_correct / nullif(n_pairs, 0) AS twin_score,
    n_control_correct / nullif(n_pairs, 0) AS lookalike_score,
    test_set
FROM entries
JOIN listed USING (language, pair_set)
LEFT JOIN training_counts USING (language, pair_set, test_set, relation)
LEFT JOIN counts USING (language, pair_set, test_set, model, relation)
ORDER BY language, pair_set, test_set, is_baseline, entries.model, relation;

COMMENT ON VIEW held_out_relations IS 'One row per row of held_out_leaderboard and relation: the columns of leaderboard_relations, on that test set.';
