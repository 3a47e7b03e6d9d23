CREATE VIEW tokenization AS
WITH shares AS (
    SELECT language, model, pair_set, relation, split, count(*) AS n_pairs, avg(n_correct) AS accuracy
    FROM pair_scores
    JOIN pair_norms USING (language, model, pair_set, relation, pair)
    WHERE solver = 'mean-offset' AND n_questions > 0 AND split IS NOT NULL
    GROUP BY ALL
)
SELECT *, wilson(accuracy, n_pairs, -1) AS accuracy_low, wilson(accuracy, n_pairs, 1) AS accuracy_high
FROM shares
ORDER BY language, model, pair_set, relation, split;

COMMENT ON VIEW tokenization IS 'One row per model with a tokenizer, relation and way of cutting the derived word: how often the mean offset finds it.';
COMMENT ON COLUMN tokenization.split IS 'whole: one token. aligned: cut where it parts from its root. misaligned: cut only elsewhere.';
