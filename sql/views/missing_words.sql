CREATE VIEW missing_words AS
WITH studied AS (
    -- A model that can't be scored has a warning here, and lacks no word.
    SELECT language, model, pair_set FROM runs
    WHERE task = 'common' AND model IS NOT NULL AND warning IS NULL
),
sides AS (
    SELECT language, pair_set, relation, pair, root, derived, root AS word
    FROM affix_pairs WHERE is_first
    UNION ALL
    SELECT language, pair_set, relation, pair, root, derived, derived
    FROM affix_pairs WHERE derived <> root
),
settled AS (
    SELECT language, model, pair_set, pair FROM pair_norms
    UNION ALL
    SELECT language, model, pair_set, pair FROM dropped_pairs WHERE reason = 'shown to the model'
)
SELECT
    language, model, pair_set, relation, pair, root, derived, word,
    coalesce(reason, 'not in the model') AS reason
FROM sides
JOIN studied USING (language, pair_set)
ANTI JOIN settled USING (language, model, pair_set, pair)
LEFT JOIN known_words USING (language, model, pair_set, word)
WHERE known_words.key IS NULL OR reason IS NOT NULL
UNION ALL
SELECT language, model, pair_set, relation, pair, root, derived, derived, reason FROM dropped_pairs;

COMMENT ON VIEW missing_words IS 'One row per model, pair that was left out, and word that caused the omission.';
