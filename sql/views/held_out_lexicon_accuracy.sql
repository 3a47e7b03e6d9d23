CREATE VIEW held_out_lexicon_accuracy AS
SELECT
    language, lexicon, test_set, model, is_trained, word_group, n_words, n_covered,
    n_correct / n_words AS accuracy,
    wilson(accuracy, n_words, -1) AS accuracy_low,
    wilson(accuracy, n_words, 1) AS accuracy_high,
    n_correct_majority / n_words AS majority_baseline,
    n_correct_suffix / n_words AS suffix_baseline
FROM held_out_lexicon_counts
ORDER BY language, lexicon, test_set NULLS FIRST, accuracy DESC, model;

COMMENT ON VIEW held_out_lexicon_accuracy IS 'One row per lexicon, test set and model: tag accuracy on all of the lexicon''s words that no model of the test set was trained on. A missing word is a miss. See held_out_tag_accuracy.';
