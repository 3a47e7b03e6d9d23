CREATE VIEW rank_agreement AS
WITH shared AS (
    SELECT language, pair_set, a.model AS model_a, b.model AS model_b, a.rank AS x, b.rank AS y
    FROM affix_ranks AS a
    JOIN affix_ranks AS b USING (language, pair_set, relation)
    WHERE a.model < b.model
),
-- Relations that one model lacks leave gaps, so rank again among the shared ones.
reranked AS (
    SELECT
        language, pair_set, model_a, model_b,
        rank() OVER (two ORDER BY x) + count(*) OVER (two ORDER BY x) AS twice_x,
        rank() OVER (two ORDER BY y) + count(*) OVER (two ORDER BY y) AS twice_y
    FROM shared
    WINDOW two AS (PARTITION BY language, pair_set, model_a, model_b)
),
correlations AS (
    SELECT
        language, pair_set, model_a, model_b,
        count(*) AS n_relations,
        nullif(corr(twice_x, twice_y), 'NaN'::DOUBLE) AS spearman
    FROM reranked
    GROUP BY ALL
),
fisher AS (
    SELECT
        *,
        atanh(spearman * (1 - 1e-12)) AS z,
        CASE WHEN n_relations > 3 THEN sqrt((1 + spearman ** 2 / 2) / (n_relations - 3)) END AS error
    FROM correlations
)
SELECT
    * EXCLUDE (z, error),
    tanh(z - 1.96 * error) AS spearman_low,
    tanh(z + 1.96 * error) AS spearman_high
FROM fisher
ORDER BY language, pair_set, model_a, model_b;

COMMENT ON VIEW rank_agreement IS 'One row per pair set and two models of one language: do they rank relations alike?';
COMMENT ON COLUMN rank_agreement.spearman IS 'Over mean_diff_of_diffs, on relations with two or more pairs in both.';
COMMENT ON COLUMN rank_agreement.spearman_low IS 'A 95% interval by Fisher''s z, with Bonett and Wright''s variance.';
