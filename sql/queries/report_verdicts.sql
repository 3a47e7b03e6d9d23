-- One row per relation and model, with each pair set's largest relations first.
SELECT affix_verdicts.* FROM affix_verdicts JOIN models USING (language, model)
ORDER BY language, pair_set,
    max(n_pairs) OVER (PARTITION BY language, pair_set, relation) DESC,
    relation, ordinal
