CREATE VIEW model_comparison AS
WITH scores AS (
    SELECT language, model, pair_set, relation, pair, solver, n_correct / n_questions AS accuracy
    FROM pair_scores
    WHERE n_questions > 0
),
totals AS (
    SELECT
        language, pair_set, a.relation, solver, a.model AS model_a, b.model AS model_b,
        count(*) AS n_pairs,
        avg(a.accuracy) AS accuracy_a,
        avg(b.accuracy) AS accuracy_b,
        sum(a.accuracy - b.accuracy) AS total,
        sum((a.accuracy - b.accuracy) * (a.accuracy - b.accuracy)) AS squares
    FROM scores AS a
    JOIN scores AS b USING (language, pair_set, pair, solver)
    WHERE a.model < b.model
    GROUP BY ALL
)
SELECT
    totals.* EXCLUDE (total, squares),
    total / n_pairs AS difference,
    paired_bound(total, squares, n_pairs, -1) AS difference_low,
    paired_bound(total, squares, n_pairs, 1) AS difference_high,
    a.n_words AS candidates_a,
    b.n_words AS candidates_b
FROM totals
JOIN stored_models AS a ON a.model = model_a
JOIN stored_models AS b ON b.model = model_b
ORDER BY language, pair_set, model_a, model_b, solver, n_pairs DESC, relation;

COMMENT ON VIEW model_comparison IS 'One row per relation, solver and two models, on the query pairs that both have. Each model draws its examples from all the pairs that it has.';
COMMENT ON COLUMN model_comparison.difference IS 'accuracy_a − accuracy_b, with a paired 95% interval.';
COMMENT ON COLUMN model_comparison.candidates_a IS 'Words searched. More candidates make the task harder.';
