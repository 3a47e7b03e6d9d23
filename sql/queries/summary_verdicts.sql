-- One row per relation and model of $3, in language $1 and pair set $2, largest relations first.
SELECT model, relation, verdict, mean_offset_accuracy, nearest_accuracy, n_pairs
FROM affix_verdicts
WHERE language = $1 AND pair_set = $2 AND list_contains($3, model) AND n_pairs > 1
ORDER BY max(n_pairs) OVER (PARTITION BY relation) DESC, relation
