CREATE VIEW analogy_accuracy AS
WITH totals AS (
    SELECT
        language, model, pair_set, relation, solver,
        sum(n_questions)::BIGINT AS n_questions,
        sum(n_correct)::BIGINT AS n_correct,
        sum(n_correct_inputs_allowed)::BIGINT AS n_correct_inputs_allowed,
        sum(n_unanswerable)::BIGINT AS n_unanswerable,
        count(*) FILTER (n_questions > 0) AS n_pairs,
        avg(1 / answer_rank) AS mean_reciprocal_rank,
        bool_or(examples_sampled) AS examples_sampled
    FROM pair_scores
    GROUP BY ALL
),
shares AS (
    SELECT *, n_correct / nullif(n_questions, 0) AS accuracy FROM totals
)
SELECT
    language, model, pair_set, relation, solver, n_questions, n_correct, n_correct_inputs_allowed, accuracy,
    wilson(accuracy, n_pairs, -1) AS accuracy_low,
    wilson(accuracy, n_pairs, 1) AS accuracy_high,
    n_pairs, n_unanswerable, mean_reciprocal_rank, examples_sampled
FROM shares
ORDER BY language, model, pair_set, relation, solver;

COMMENT ON VIEW analogy_accuracy IS 'One row per model, relation of two or more pairs, and solver.';
COMMENT ON COLUMN analogy_accuracy.n_correct_inputs_allowed IS 'The same questions with no word excluded.';
COMMENT ON COLUMN analogy_accuracy.accuracy_low IS 'A 95% Wilson interval that counts pairs, not questions, as observations.';
COMMENT ON COLUMN analogy_accuracy.n_unanswerable IS 'Questions whose only answers are inputs. Not part of n_questions.';
