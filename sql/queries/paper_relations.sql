-- One row per model and relation with a verdict: its offset statistics, relative to random pairs.
WITH random_spreads AS (
    SELECT language, model,
        sqrt(weighted_avg(midpoint ** 2, n) - weighted_avg(midpoint, n) ** 2) AS spread
    FROM (SELECT *, (bin_start + bin_end) / 2 AS midpoint FROM distributions)
    WHERE relation IS NULL AND measure = 'diff_norm'
    GROUP BY ALL
),
spreads AS (
    SELECT language, model, pair_set, relation, stddev(diff_norm) AS spread
    FROM pair_norms
    GROUP BY ALL
)
SELECT language, model, pair_set, relation, verdict, diff_of_diffs_ratio,
    spreads.spread / random_spreads.spread AS spread_ratio,
    affix_summary.mean_diff_of_diffs > random_baseline.mean_diff_norm AS above_random_norm
FROM affix_verdicts
JOIN affix_summary USING (language, model, pair_set, relation)
JOIN spreads USING (language, model, pair_set, relation)
JOIN random_baseline USING (language, model)
LEFT JOIN random_spreads USING (language, model)
WHERE verdict <> 'too few pairs'
