-- What several views share. Intervals are 95%.

-- Wilson's interval for a share p of n; side is -1 or 1.
CREATE OR REPLACE MACRO wilson(p, n, side) AS
    greatest(0, least(1, (p + 1.9208 / n + side * 1.96 * sqrt(p * (1 - p) / n + 0.9604 / n / n))
        / (1 + 3.8416 / n))) + 0 * p;  -- greatest() skips NULL; the last term brings it back

-- Half the t interval of a mean of n values, with the quantile from its series in 1 / (n - 1).
CREATE OR REPLACE MACRO margin(deviation, n) AS
    (1.96 + 2.372 / (n - 1) + 2.823 / (n - 1) ** 2 + 2.556 / (n - 1) ** 3) * deviation / sqrt(n);

-- For a mean of n paired differences in [-1, 1]. Two made-up ones, +1 and -1, keep the interval
-- open when the real ones all agree (Bonett and Price).
CREATE OR REPLACE MACRO paired_bound(total, squares, n, side) AS
    greatest(-1, least(1, total / (n + 2)
        + side * 1.96 * sqrt(((squares + 2) / (n + 2) - (total / (n + 2)) ** 2) / (n + 2))));

-- Whether offsets still share a direction once word frequency and length are taken out.
CREATE OR REPLACE MACRO beyond_rarity(adjusted_low) AS coalesce(adjusted_low > 0.02, false);

-- The rank of each row of the table `competitors`: 1 plus the number of competitors that lead it
-- significantly in the table `differences`. The leaderboard command ranks subsets with this macro.
CREATE OR REPLACE MACRO rank_models(competitors, differences) AS TABLE
WITH leads AS (
    SELECT language, pair_set, model_a, model_b AS model
    FROM query_table(differences)
    SEMI JOIN (SELECT language, pair_set, model AS model_a FROM query_table(competitors))
        USING (language, pair_set, model_a)
    WHERE difference_low > 0
)
SELECT language, pair_set, model, 1 + count(model_a) AS rank
FROM query_table(competitors) LEFT JOIN leads USING (language, pair_set, model)
GROUP BY ALL;

-- As rank_models, but within each test set. A NULL test set matches NULL.
CREATE OR REPLACE MACRO rank_on_test_sets(competitors, differences) AS TABLE
WITH entries AS (
    SELECT language, pair_set, coalesce(test_set, '') AS test_set, model FROM query_table(competitors)
),
leads AS (
    SELECT language, pair_set, coalesce(test_set, '') AS test_set, model_a, model_b AS model
    FROM query_table(differences)
    WHERE difference_low > 0
),
competing_leads AS (
    FROM leads
    SEMI JOIN (SELECT * RENAME (model AS model_a) FROM entries) USING (language, pair_set, test_set, model_a)
)
SELECT language, pair_set, nullif(test_set, '') AS test_set, model, 1 + count(model_a) AS rank
FROM entries LEFT JOIN competing_leads USING (language, pair_set, test_set, model)
GROUP BY ALL;
