-- One row per language, probe set and model.
CREATE VIEW probe_leaderboard AS
SELECT * EXCLUDE (is_own_test_set)
FROM probe_test_set_scores
WHERE is_own_test_set
ORDER BY language, probe_set, is_baseline, test_set NULLS FIRST, rank, accuracy DESC, model;

COMMENT ON VIEW probe_leaderboard IS 'One row per language, probe set and model: what a linear classifier reads from each token''s vector. _low and _high are 95% intervals over lemmas.';
COMMENT ON COLUMN probe_leaderboard.is_baseline IS 'True for spelling, the same classifier on prefixes, suffixes and character n-grams. The baseline has no rank.';
COMMENT ON COLUMN probe_leaderboard.rank IS '1 plus the number of models whose lead in accuracy is significant, on the row''s test set. Tied models share a rank.';
COMMENT ON COLUMN probe_leaderboard.accuracy IS 'The mean over tasks of correct ÷ tested tokens. A token without a vector is tested with zeros.';
COMMENT ON COLUMN probe_leaderboard.error_reduction IS 'The share of the spelling baseline''s errors that go when the model''s vectors are added to it. It can be negative, and is NULL if spelling makes no error. Its bounds are NULL if no task has two lemmas.';
COMMENT ON COLUMN probe_leaderboard.untrained_accuracy IS 'The accuracy of the untrained baseline. NULL for a model that has none.';
COMMENT ON COLUMN probe_leaderboard.lead_over_spelling IS 'accuracy less spelling_accuracy, with a paired 95% interval over lemmas. NULL for the baseline.';
COMMENT ON COLUMN probe_leaderboard.majority_accuracy IS 'The accuracy of always answering each task''s most frequent label.';
COMMENT ON COLUMN probe_leaderboard.coverage IS 'The share of the tested tokens that have a vector. A layer''s vector for the tokenizer''s unknown token counts.';
COMMENT ON COLUMN probe_leaderboard.n_tokens IS 'The number of tested tokens. A token counts once, however many tasks it is in.';
COMMENT ON COLUMN probe_leaderboard.ambiguous_accuracy IS 'The share of correct predictions on ambiguous forms, pooled over tasks. NULL if there are none.';
COMMENT ON COLUMN probe_leaderboard.n_ambiguous IS 'The number of predictions on ambiguous forms. A token counts once in each task.';
COMMENT ON COLUMN probe_leaderboard.best_layer_model IS 'The most accurate of the layers that share this base_model. A model that is not a layer, such as the input embeddings, is not compared with them.';
COMMENT ON COLUMN probe_leaderboard.ties_with_best_layer IS 'True if the lead of best_layer_model over this model is not significant.';
COMMENT ON COLUMN probe_leaderboard.test_set IS 'NULL if the row is scored on all tokens. A model that was trained on tags is scored on its held-out lemmas, which are named after the first model that has them; compare it in probe_held_out_leaderboard.';
