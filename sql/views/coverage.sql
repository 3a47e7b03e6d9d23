CREATE VIEW coverage AS
SELECT
    language, model, pair_set, word, reason,
    count(*) AS n_pairs,
    list_sort(list_distinct(list(relation))) AS relations
FROM missing_words
GROUP BY ALL
ORDER BY language, model, pair_set, n_pairs DESC, word, reason;

COMMENT ON VIEW coverage IS 'One row per model, pair set and missing word.';
COMMENT ON COLUMN coverage.reason IS 'not in the model, only in another case, same vector as the root, same vectors as another pair, shown to the model, or why the word was skipped when the model was read.';
COMMENT ON COLUMN coverage.n_pairs IS 'Pairs left out because of it.';
