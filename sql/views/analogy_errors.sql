CREATE VIEW analogy_errors AS
WITH kinds AS (
    SELECT language, model, pair_set, relation, solver, kind, sum(n)::BIGINT AS n_errors
    FROM wrong_answers
    GROUP BY ALL
)
SELECT *, n_errors / sum(n_errors) OVER (PARTITION BY language, model, pair_set, relation, solver) AS share
FROM kinds
ORDER BY language, model, pair_set, relation, solver, n_errors DESC, kind;

COMMENT ON VIEW analogy_errors IS 'One row per model, relation, solver and kind of wrong answer. The words are in wrong_answers.';
COMMENT ON COLUMN analogy_errors.share IS 'Of the solver''s errors on the relation.';
