-- The evidence for the relations in the temporary table `selected_relations`, keyed by its `id`.
-- A line such as `-- name: pair_order` starts a statement. The caller substitutes `$limit`.

-- name: selected_relations
CREATE TEMP TABLE selected_relations (id INTEGER, language TEXT, pair_set TEXT, relation TEXT);

-- name: pair_order
-- The order in which examples are taken: by descending word frequency, then by pair number.
CREATE TEMP TABLE pair_order AS
WITH ranks AS (
    SELECT language, lower(word) AS word, min(rank) AS rank FROM vocabulary GROUP BY ALL
),
pair_ranks AS (
    SELECT id, pair, min(coalesce(a.rank, 1e9) + coalesce(b.rank, 1e9)) AS rank_sum
    FROM affix_pairs AS listed
    JOIN selected_relations USING (language, pair_set, relation)
    LEFT JOIN ranks AS a ON a.language = listed.language AND a.word = lower(root)
    LEFT JOIN ranks AS b ON b.language = listed.language AND b.word = lower(derived)
    GROUP BY ALL
)
SELECT id, pair, (row_number() OVER (PARTITION BY id ORDER BY rank_sum, pair))::INTEGER AS pair_index
FROM pair_ranks;

-- name: pair_counts
SELECT id, count(*) AS n_listed FROM pair_order GROUP BY id;

-- name: offsets
SELECT id, model, mean_diff_norm, diff_norm_ratio, mean_diff_of_diffs, diff_of_diffs_ratio
FROM affix_summary JOIN selected_relations USING (language, pair_set, relation);

-- name: histograms
-- One bar per two bins. Rows whose id is NULL belong to the random baseline.
WITH bars AS (
    SELECT id, language, model, measure,
        round(bin_start / (bin_end - bin_start))::INTEGER // 2 AS bar, sum(n)::BIGINT AS n
    FROM distributions LEFT JOIN selected_relations USING (language, pair_set, relation)
    WHERE id IS NOT NULL OR relation IS NULL
    GROUP BY ALL
)
FROM bars ORDER BY ALL;

-- name: baselines
SELECT language, model, mean_diff_norm, mean_diff_of_diffs, 2 * max(bin_end - bin_start) AS bar_width
FROM random_baseline JOIN distributions USING (language, model)
GROUP BY ALL ORDER BY ALL;

-- name: accuracy
SELECT id, model, solver, accuracy, accuracy_low, accuracy_high,
    n_correct_inputs_allowed / n_questions AS inputs_allowed, examples_sampled
FROM analogy_accuracy JOIN selected_relations USING (language, pair_set, relation)
WHERE n_questions > 0
ORDER BY solver = 'nearest', solver;

-- name: errors
SELECT id, model, kind, n_errors
FROM analogy_errors JOIN selected_relations USING (language, pair_set, relation)
WHERE solver = 'mean-offset'
ORDER BY n_errors DESC, kind;

-- name: examples
-- The most frequent pairs that the mean offset solves, and the most frequent that it fails.
WITH selected_pairs AS (
    SELECT id, language, model, pair_set,
        unnest(min_by({pair: pair, pair_index: pair_index, answer_rank: answer_rank}, pair_index, $limit), recursive := true)
    FROM pair_scores JOIN selected_relations USING (language, pair_set, relation) JOIN pair_order USING (id, pair)
    WHERE solver = 'mean-offset'
    GROUP BY id, language, model, pair_set, n_correct
    UNION ALL
    SELECT id, language, model, pair_set, pair, 1, NULL
    FROM pair_norms JOIN selected_relations USING (language, pair_set, relation)
    WHERE diff_of_diffs IS NULL
)
SELECT id, model, root, derived, answer_rank, predicted
FROM selected_pairs
JOIN pair_norms USING (language, model, pair_set, pair)
LEFT JOIN (FROM wrong_words WHERE solver = 'mean-offset') USING (language, model, pair_set, pair)
ORDER BY answer_rank IS DISTINCT FROM 1, pair_index;

-- name: missing_pairs
-- The most frequent missing pairs. For a model that covers n pairs, they are among the first n + $limit.
WITH counts AS (
    SELECT language, model, pair_set, relation, count(*) AS n FROM pair_norms GROUP BY ALL
),
candidates AS (
    SELECT id, language, model, pair_set,
        unnest(range(1, coalesce(n, 0) + $limit + 1))::INTEGER AS pair_index
    FROM selected_relations
    JOIN (SELECT id, count(*) AS n_listed FROM pair_order GROUP BY id) USING (id)
    JOIN model_languages USING (language)
    LEFT JOIN counts USING (language, model, pair_set, relation)
    WHERE coalesce(n, 0) < n_listed
)
SELECT id, model, unnest(min_by({pair: pair, pair_index: pair_index}, pair_index, $limit), recursive := true)
FROM candidates JOIN pair_order USING (id, pair_index) ANTI JOIN pair_norms USING (language, model, pair_set, pair)
GROUP BY id, model;

-- name: answers
CREATE TEMP VIEW answers AS
SELECT id, language, pair_set, model, ordinal, pair, correct, competitors
FROM common_answers JOIN selected_relations USING (language, pair_set, relation) JOIN stored_models USING (model)
WHERE scored AND correct IS NOT NULL;

-- name: recovered_answers
-- Two models are compared among the candidates that both have. One row per wrong answer that is
-- correct against the model `other`, which lacks every word that outranks the derived word.
-- A mask has one bit per ordinal, up to $limit.
CREATE TEMP TABLE recovered_answers AS
WITH opponents AS (
    SELECT language, pair_set, model_a AS model, ordinal AS other
    FROM leaderboard_differences JOIN stored_models ON model = model_b
    WHERE NOT same_candidates
),
word_masks AS (
    SELECT language, pair_set, word, bitstring_agg(ordinal, 0, $limit) AS mask
    FROM candidate_words JOIN stored_models USING (model) GROUP BY ALL
),
row_masks AS (
    SELECT language, pair_set, model, row, bit_or(mask) AS mask
    FROM candidate_words JOIN word_masks USING (language, pair_set, word) GROUP BY ALL
),
competitor_rows AS (
    SELECT id, language, pair_set, model, ordinal, pair, unnest(competitors) AS row
    FROM answers SEMI JOIN opponents USING (language, pair_set, model) WHERE NOT correct
),
answer_masks AS (
    SELECT id, language, pair_set, model, ordinal, pair, bit_or(mask) AS mask
    FROM competitor_rows JOIN row_masks USING (language, pair_set, model, row) GROUP BY ALL
)
SELECT id, ordinal, other, pair FROM answer_masks JOIN opponents USING (language, pair_set, model)
WHERE get_bit(mask, other) = 0;

-- name: shared_accuracy
SELECT id, model, wilson(avg(correct::INTEGER), count(*), -1) AS common_low,
    wilson(avg(correct::INTEGER), count(*), 1) AS common_high
FROM answers GROUP BY id, model;

-- name: comparisons
-- One row per relation and two models, on the pairs scored for both. 64-bit masks keep the join small.
WITH masks AS (
    SELECT id, ordinal, pair // 64 AS block,
        bit_or(1::UBIGINT << (pair % 64)::UBIGINT) AS scored_mask,
        bit_or(correct::UBIGINT << (pair % 64)::UBIGINT) AS correct_mask
    FROM answers GROUP BY ALL
),
recovered AS (
    SELECT id, ordinal, other, pair // 64 AS block, bit_or(1::UBIGINT << (pair % 64)::UBIGINT) AS mask
    FROM recovered_answers GROUP BY ALL
),
paired_masks AS (
    SELECT a.id, a.ordinal AS a, b.ordinal AS b,
        a.scored_mask & b.scored_mask AS scored,
        scored & (a.correct_mask | coalesce(recovered_a.mask, 0::UBIGINT)) AS correct_a,
        scored & (b.correct_mask | coalesce(recovered_b.mask, 0::UBIGINT)) AS correct_b
    FROM masks AS a
    JOIN masks AS b ON a.id = b.id AND a.block = b.block AND a.ordinal < b.ordinal
    LEFT JOIN recovered AS recovered_a ON recovered_a.id = a.id AND recovered_a.block = a.block
        AND recovered_a.ordinal = a.ordinal AND recovered_a.other = b.ordinal
    LEFT JOIN recovered AS recovered_b ON recovered_b.id = a.id AND recovered_b.block = a.block
        AND recovered_b.ordinal = b.ordinal AND recovered_b.other = a.ordinal
),
counts AS (
    SELECT id, a, b,
        sum(bit_count(scored))::INTEGER AS n,
        sum(bit_count(correct_a & correct_b))::INTEGER AS n_both,
        sum(bit_count(correct_a & ~correct_b))::INTEGER AS only_a,
        sum(bit_count(correct_b & ~correct_a))::INTEGER AS only_b
    FROM paired_masks GROUP BY ALL
)
SELECT *,
    paired_bound(only_a - only_b, only_a + only_b, n, -1) AS low,
    paired_bound(only_a - only_b, only_a + only_b, n, 1) AS high
FROM counts WHERE n > 0 ORDER BY ALL;

-- name: disagreements
-- The most frequent pairs that some models solve and others fail.
WITH selected_pairs AS (
    SELECT id, pair, pair_index
    FROM (SELECT id, pair FROM answers GROUP BY ALL HAVING min(correct) < max(correct))
    JOIN pair_order USING (id, pair)
    QUALIFY row_number() OVER (PARTITION BY id ORDER BY pair_index) <= $limit
),
words AS (
    SELECT id, pair, pair_index, min_by(root, position) AS root, min_by(derived, position) AS derived
    FROM affix_pairs JOIN selected_relations USING (language, pair_set, relation) JOIN selected_pairs USING (id, pair)
    GROUP BY ALL
),
recovered AS (
    SELECT id, pair, list([ordinal, other] ORDER BY ordinal, other) AS recovered_models
    FROM recovered_answers SEMI JOIN selected_pairs USING (id, pair) GROUP BY ALL
)
SELECT id, root, derived,
    list_sort(list(ordinal) FILTER (correct)) AS correct_models,
    list_sort(list(ordinal) FILTER (NOT correct)) AS incorrect_models,
    any_value(recovered_models) AS recovered_models
FROM words JOIN answers USING (id, pair) LEFT JOIN recovered USING (id, pair)
GROUP BY id, pair_index, root, derived ORDER BY id, pair_index;
