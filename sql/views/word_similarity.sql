CREATE VIEW word_similarity AS
SELECT * EXCLUDE (key)
FROM similarity_scores
ORDER BY language, dataset, spearman DESC, model;

COMMENT ON VIEW word_similarity IS 'One row per language, model and similarity set: how well cosines follow people''s scores. 0 is chance. It includes pairs that a model was trained on, so compare models in held_out_word_similarity.';
COMMENT ON COLUMN word_similarity.spearman IS 'Over all pairs, with a 95% interval. A missing pair gets the model''s mean cosine.';
COMMENT ON COLUMN word_similarity.covered_spearman IS 'Over the pairs that the model has, as gensim reports it. Those pairs differ between models.';
