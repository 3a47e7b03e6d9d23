CREATE VIEW held_out_word_similarity AS
SELECT * EXCLUDE (key)
FROM held_out_similarity_scores
ORDER BY language, dataset, test_set NULLS FIRST, spearman DESC, model;

COMMENT ON VIEW held_out_word_similarity IS 'One row per similarity set, test set and model: how well cosines follow people''s scores. The models of a test set are scored on the same pairs, and none was trained on them.';
COMMENT ON COLUMN held_out_word_similarity.test_set IS 'NULL: every pair, for the models that were trained on none. Otherwise the name of the trained model whose held-out pairs these are.';
COMMENT ON COLUMN held_out_word_similarity.is_trained IS 'Training linked the words of other pairs of the set, as a root and its derived word or as forms of one lemma.';
COMMENT ON COLUMN held_out_word_similarity.spearman IS 'Over the test set''s pairs, with a 95% interval. A missing pair gets the model''s mean cosine.';
COMMENT ON COLUMN held_out_word_similarity.shared_spearman IS 'Over the n_shared pairs that every model of the test set has, with a 95% interval.';
