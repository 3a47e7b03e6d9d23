CREATE VIEW model_summary AS
WITH sizes AS (
    SELECT language, pair_set, count(DISTINCT pair) AS n_listed FROM affix_pairs GROUP BY ALL
)
SELECT
    language, model, pair_set,
    coalesce(sum(n_pairs), 0)::BIGINT AS n_pairs,
    (n_listed - coalesce(sum(n_pairs), 0))::BIGINT AS n_missing,
    count(*) FILTER (verdict = 'analogy') AS analogy,
    count(*) FILTER (verdict = 'direction') AS direction,
    count(*) FILTER (verdict = 'spelling') AS spelling,
    count(*) FILTER (verdict = 'proximity') AS proximity,
    count(*) FILTER (verdict = 'absent') AS absent,
    count(*) FILTER (verdict = 'too few pairs') AS too_few_pairs
FROM models
JOIN sizes USING (language)
LEFT JOIN affix_verdicts USING (language, model, pair_set)
WHERE NOT EXISTS (  -- a skipped model's unencoded words are not misses
    FROM skipped_datasets AS skipped
    WHERE (skipped.language, skipped.model) = (models.language, models.model)
        AND (kind = 'vocabulary' OR (kind, name) = ('pairs', sizes.pair_set))
)
GROUP BY language, model, pair_set, n_listed, ordinal
ORDER BY language, pair_set, ordinal;

COMMENT ON VIEW model_summary IS 'One row per model and pair set: the pairs that it has and lacks, and how many relations get each verdict.';
