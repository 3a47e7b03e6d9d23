CREATE VIEW affix_verdicts AS
WITH p_values AS (
    SELECT language, model, pair_set, relation, 'proximity' AS test, p_proximity AS p FROM relation_tests
    UNION ALL
    -- A direction must beat both nulls.
    SELECT language, model, pair_set, relation, 'direction', greatest(p_shuffle, p_signs)
    FROM relation_tests
    UNION ALL
    SELECT language, model, pair_set, relation, 'analogy', p_analogy FROM relation_tests
    UNION ALL
    SELECT language, model, pair_set, relation, 'twin direction', greatest(p_shuffle, p_signs)
    FROM twin_tests
    UNION ALL
    SELECT language, model, pair_set, relation, 'twin', coalesce(p_twin, 1) FROM twin_tests
    UNION ALL
    SELECT language, model, pair_set, relation, 'control', p_control FROM control_tests
),
-- Benjamini-Hochberg, over the relations of one model and pair set.
scaled AS (
    SELECT *, p * count(*) OVER peers / count(*) OVER (peers ORDER BY p) AS bound
    FROM p_values
    WINDOW peers AS (PARTITION BY language, model, pair_set, test)
),
adjusted AS (
    SELECT *, min(bound) OVER (PARTITION BY language, model, pair_set, test ORDER BY p DESC) AS q FROM scaled
),
q_values AS (
    SELECT
        language, model, pair_set, relation,
        min(q) FILTER (test = 'proximity') AS q_proximity,
        min(q) FILTER (test = 'direction') AS q_direction,
        min(q) FILTER (test = 'analogy') AS q_analogy,
        min(q) FILTER (test = 'twin direction') AS q_twin_direction,
        min(q) FILTER (test = 'twin') AS q_twin,
        min(q) FILTER (test = 'control') AS q_control
    FROM adjusted
    GROUP BY ALL
),
spread AS (
    SELECT
        language, model, pair_set, relation,
        avg(cosine - random_cosine) AS proximity,
        margin(stddev(cosine - random_cosine), count(*)) AS proximity_margin,
        -- The jackknife over pairs, in closed form.
        margin(2 * stddev(alignment), count(*)) * (count(*) - 1) / (count(*) - 2) AS direction_margin
    FROM pair_norms
    WHERE diff_norm > 0
    GROUP BY ALL
    HAVING count(*) > 2
),
answers AS (
    SELECT
        language, model, pair_set, relation, pair,
        max(n_correct) FILTER (solver = 'mean-offset') AS by_offset,
        max(n_correct) FILTER (solver = 'nearest') AS by_nearest
    FROM pair_scores
    WHERE solver IN ('mean-offset', 'nearest') AND n_questions > 0
    GROUP BY ALL
),
retrieval AS (
    SELECT
        language, model, pair_set, relation,
        avg(by_offset) AS mean_offset_accuracy,
        avg(by_nearest) AS nearest_accuracy,
        count(*) AS n,
        sum(by_offset - by_nearest) AS total,
        sum(abs(by_offset - by_nearest)) AS squares
    FROM answers
    GROUP BY ALL
),
shared_candidates AS (
    SELECT
        language, model, pair_set, relation,
        avg(correct::INTEGER) AS common_accuracy,
        avg(control_correct::INTEGER) AS lookalike_score,
        avg(twin_correct::INTEGER) AS twin_accuracy
    FROM common_answers
    WHERE scored
    GROUP BY ALL
),
-- Whether a control explains the relation's direction.
controls AS (
    SELECT
        language, model, pair_set, relation, common_accuracy, twin_accuracy, lookalike_score,
        q_control > 0.05 AND control_concentration >= concentration / 2 AS is_like_control,
        q_twin > 0.05 AND (
            (q_twin_direction <= 0.05 AND beyond_rarity(twin.adjusted_low))
            -- Otherwise an untrained model would pass whenever it beats its baseline by chance.
            OR NOT beyond_rarity(own.adjusted_low - twin.adjusted_low)
        ) AS is_like_baseline
    FROM shared_candidates
    JOIN q_values USING (language, model, pair_set, relation)
    JOIN relation_tests AS own USING (language, model, pair_set, relation)
    LEFT JOIN control_tests USING (language, model, pair_set, relation)
    LEFT JOIN twin_tests AS twin USING (language, model, pair_set, relation)
),
rankings AS (SELECT language, model, pair_set, only_spelling FROM ranking_scores),
-- An adapted model without its untrained baseline can't be shown to exceed it.
baselines AS (SELECT model, parent IS NOT NULL AND twin IS NULL AS lacks_baseline FROM stored_models),
directed AS (
    SELECT *, q_direction <= 0.05 AND beyond_rarity(adjusted_low) AS has_direction
    FROM relation_tests
    JOIN q_values USING (language, model, pair_set, relation)
)
SELECT
    language, model, pair_set, relation,
    CASE
        WHEN q_proximity IS NULL THEN 'too few pairs'
        WHEN has_direction AND (only_spelling OR lacks_baseline OR is_like_control OR is_like_baseline)
            THEN 'spelling'
        WHEN has_direction AND q_analogy <= 0.05 THEN 'analogy'
        WHEN has_direction THEN 'direction'
        WHEN q_proximity <= 0.05 THEN 'proximity'
        ELSE 'absent'
    END AS verdict,
    n_pairs,
    proximity,
    proximity - proximity_margin AS proximity_low,
    proximity + proximity_margin AS proximity_high,
    q_proximity,
    offset_concentration,
    offset_concentration - direction_margin AS concentration_low,
    offset_concentration + direction_margin AS concentration_high,
    shuffled_concentration,
    pairing_consistency,
    q_direction,
    mean_offset_accuracy,
    nearest_accuracy,
    total / n AS gain,
    CASE WHEN n > 0 THEN paired_bound(total, squares, n, -1) END AS gain_low,
    CASE WHEN n > 0 THEN paired_bound(total, squares, n, 1) END AS gain_high,
    q_analogy,
    adjusted_concentration,
    adjusted_low,
    common_accuracy,
    twin_accuracy,
    q_twin,
    lookalike_score,
    q_control,
    coalesce(only_spelling, false) AS only_spelling
FROM affix_summary
LEFT JOIN directed USING (language, model, pair_set, relation)
LEFT JOIN controls USING (language, model, pair_set, relation)
LEFT JOIN rankings USING (language, model, pair_set)
LEFT JOIN baselines USING (model)
LEFT JOIN spread USING (language, model, pair_set, relation)
LEFT JOIN retrieval USING (language, model, pair_set, relation)
ORDER BY language, model, pair_set, n_pairs DESC, relation;

COMMENT ON VIEW affix_verdicts IS 'One row per model and relation: the highest verdict that it reaches, with the evidence. _low and _high are 95% intervals; q_ columns are p-values adjusted for false discoveries.';
COMMENT ON COLUMN affix_verdicts.verdict IS 'too few pairs, absent, proximity, spelling, direction or analogy. An analogy has a direction too.';
COMMENT ON COLUMN affix_verdicts.proximity IS 'Mean cosine of the pairs, less that of frequency-matched random pairs.';
COMMENT ON COLUMN affix_verdicts.shuffled_concentration IS 'The concentration with derived words shuffled. With random signs it is 0.';
COMMENT ON COLUMN affix_verdicts.pairing_consistency IS 'AUC of true against shuffled offset cosines. 0.5 is chance.';
COMMENT ON COLUMN affix_verdicts.gain IS 'mean_offset_accuracy − nearest_accuracy.';
COMMENT ON COLUMN affix_verdicts.adjusted_concentration IS 'The concentration after word frequency and length are taken out of the vectors.';
COMMENT ON COLUMN affix_verdicts.adjusted_low IS 'Its one-sided 95% lower bound, which must exceed 0.02 for a direction.';
COMMENT ON COLUMN affix_verdicts.common_accuracy IS 'Mean-offset accuracy among the leaderboard''s candidates. twin_accuracy and lookalike_score are those of the untrained baseline and the spelling control.';
COMMENT ON COLUMN affix_verdicts.q_twin IS 'That the model finds more words than its untrained baseline.';
COMMENT ON COLUMN affix_verdicts.q_control IS 'That the model finds more words than its spelling control.';
COMMENT ON COLUMN affix_verdicts.only_spelling IS 'As in leaderboard: the controls explain the model''s score on the whole pair set.';
