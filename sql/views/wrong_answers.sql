CREATE VIEW wrong_answers AS
WITH given AS (
    SELECT *, solver LIKE '%-reverse' AS reverse FROM wrong_words
)
SELECT
    language, model, pair_set, relation, pair, solver, predicted, n,
    CASE WHEN predicted IS NULL THEN 'rarer answers' ELSE coalesce(kind, 'unrelated') END AS kind,
    root, derived
FROM given
JOIN pair_norms USING (language, model, pair_set, relation, pair)
LEFT JOIN wrong_kinds USING (language, model, pair_set, pair, reverse, predicted);

COMMENT ON VIEW wrong_answers IS 'One row per model, query pair, solver and wrong word given.';
COMMENT ON COLUMN wrong_answers.predicted IS 'A pair''s 50 most frequent wrong words are listed. One more row, with NULL here and the kind `rarer answers`, counts the rest.';
COMMENT ON COLUMN wrong_answers.n IS 'Questions that got this answer.';
COMMENT ON COLUMN wrong_answers.kind IS 'case variant, another form of the same root, the right affix on another root, or unrelated.';
