CREATE VIEW affix_ranks AS
SELECT
    language, model, pair_set, relation, n_pairs, mean_diff_of_diffs, diff_of_diffs_ratio,
    rank() OVER (PARTITION BY language, model, pair_set ORDER BY mean_diff_of_diffs)
        + (count(*) OVER (PARTITION BY language, model, pair_set, mean_diff_of_diffs) - 1) / 2 AS rank
FROM affix_summary
WHERE n_pairs >= 2
ORDER BY language, model, pair_set, rank, relation;

COMMENT ON VIEW affix_ranks IS 'One row per model and relation of two or more pairs, ranked by mean_diff_of_diffs.';
COMMENT ON COLUMN affix_ranks.rank IS '1 is the most regular. Ties share their mean rank.';
