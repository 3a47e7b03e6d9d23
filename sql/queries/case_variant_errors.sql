-- One row per model of $1 whose wrong answers in a language of $2 are mostly case variants, with
-- the largest such share.
WITH shares AS (
    SELECT model, sum(n_errors) FILTER (kind = 'case variant') / sum(n_errors) AS share
    FROM analogy_errors
    WHERE solver = 'mean-offset' AND list_contains($1, model) AND list_contains($2, language)
    GROUP BY language, model HAVING share > 0.5 AND sum(n_errors) >= 10
)
SELECT model, max(share) AS max_share FROM shares GROUP BY model ORDER BY max_share DESC, model
