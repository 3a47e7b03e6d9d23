CREATE VIEW held_out_tag_accuracy AS
SELECT
    shared.language, shared.lexicon, shared.test_set, shared.model,
    shared.is_trained, shared.word_group, shared.n_words,
    n_correct / shared.n_words AS accuracy,
    wilson(n_correct / shared.n_words, shared.n_words, -1) AS accuracy_low,
    wilson(n_correct / shared.n_words, shared.n_words, 1) AS accuracy_high,
    n_correct_majority / shared.n_words AS majority_baseline,
    n_correct_suffix / shared.n_words AS suffix_baseline,
    k,
    word_coverage,
    token_coverage,
    whole.n_words AS whole_n_words,
    whole.accuracy AS whole_accuracy,
    whole.accuracy_low AS whole_accuracy_low,
    whole.accuracy_high AS whole_accuracy_high,
    whole.suffix_baseline AS whole_suffix_baseline
FROM held_out_tag_counts AS shared
LEFT JOIN held_out_lexicon_accuracy AS whole
    ON (whole.language, whole.lexicon, whole.model) = (shared.language, shared.lexicon, shared.model)
    AND whole.test_set IS NOT DISTINCT FROM shared.test_set
ORDER BY 1, 2, 3 NULLS FIRST, n_correct DESC, 4;

COMMENT ON VIEW held_out_tag_accuracy IS 'One row per lexicon, test set and model: how often neighbours give a word''s most frequent tag. The models of a test set are scored on the words that they all have, and none was trained on their tags.';
COMMENT ON COLUMN held_out_tag_accuracy.test_set IS 'NULL: the models that were trained on no tag of the lexicon. Otherwise the name of the trained model whose held-out words these are.';
COMMENT ON COLUMN held_out_tag_accuracy.is_trained IS 'The model was trained on the tags of other words of the lexicon.';
COMMENT ON COLUMN held_out_tag_accuracy.whole_accuracy IS 'On whole_n_words words, including those that a model lacks, which are misses. See held_out_lexicon_accuracy.';
