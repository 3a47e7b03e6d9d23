-- One row if a rule generated the pair set $2 of language $1, and otherwise none. It has the model
-- in whose word list the rule found the pairs, or NULL.
SELECT
    CASE WHEN lender_digest IS NOT NULL
        THEN nullif(regexp_extract(vocabulary_source, '^model (.*)', 1), '')
    END AS vocabulary_model
FROM pair_sets JOIN languages USING (language)
WHERE language = $1 AND pair_set = $2 AND reader = 'rule'
