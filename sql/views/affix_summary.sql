CREATE VIEW affix_summary AS
WITH means AS (
    SELECT
        language, model, pair_set, relation,
        count(*) AS n_pairs,
        avg(diff_norm) AS mean_diff_norm,
        avg(diff_of_diffs) AS mean_diff_of_diffs,
        avg(alignment) AS offset_concentration
    FROM pair_norms
    GROUP BY ALL
)
SELECT
    means.*,
    means.mean_diff_norm / nullif(random.mean_diff_norm, 0) AS diff_norm_ratio,
    means.mean_diff_of_diffs / nullif(random.mean_diff_of_diffs, 0) AS diff_of_diffs_ratio
FROM means
JOIN random_baseline AS random USING (language, model)
ORDER BY language, model, pair_set, n_pairs DESC, relation;

COMMENT ON VIEW affix_summary IS 'One row per model and relation: how long and how alike its offsets are.';
COMMENT ON COLUMN affix_summary.mean_diff_of_diffs IS 'Exact mean distance between two offsets. Lower is more regular. NULL for one pair.';
COMMENT ON COLUMN affix_summary.offset_concentration IS 'Mean cosine between two offsets: 0 is chance, 1 is parallel.';
COMMENT ON COLUMN affix_summary.diff_norm_ratio IS 'To random pairs, so comparable across models.';
COMMENT ON COLUMN affix_summary.diff_of_diffs_ratio IS 'To random pairs, so comparable across models.';
