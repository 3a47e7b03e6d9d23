-- One row per model that is missing a score, with its languages. The tables themselves name the
-- models that were skipped because their source is gone.
WITH unscored AS (
    SELECT language, model
    FROM models JOIN ranked_relations USING (language)
    ANTI JOIN ranking_scores USING (language, pair_set, model)
    UNION
    SELECT language, model FROM runs
    WHERE task IN ('common', 'lexicon', 'similarity', 'probe') AND warning IS NOT NULL
)
SELECT model, string_agg(DISTINCT language, ', ' ORDER BY language) AS languages
FROM unscored ANTI JOIN skipped_datasets USING (language, model)
WHERE model IS NOT NULL
GROUP BY model ORDER BY model
