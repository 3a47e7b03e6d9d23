-- One row per pair set and two models that share at least three relations.
FROM rank_agreement
WHERE spearman IS NOT NULL AND n_relations > 2
ORDER BY language, pair_set, spearman DESC, model_a, model_b
