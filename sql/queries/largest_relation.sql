-- The relation with the most covered pairs: in language $1 and pair set $2 if that set has any,
-- and otherwise in the whole study.
SELECT language, pair_set, relation
FROM pair_norms
GROUP BY language, pair_set, relation
ORDER BY (language = $1 AND pair_set = $2) DESC, count(*) DESC, language, pair_set, relation
LIMIT 1
