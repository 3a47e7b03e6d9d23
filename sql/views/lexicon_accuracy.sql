CREATE VIEW lexicon_accuracy AS
SELECT
    language, model, lexicon, word_group, n_words, n_covered,
    n_correct / n_words AS accuracy,
    wilson(n_correct / n_words, n_words, -1) AS accuracy_low,
    wilson(n_correct / n_words, n_words, 1) AS accuracy_high,
    n_correct_majority / n_words AS majority_baseline,
    n_correct_suffix / n_words AS suffix_baseline,
    word_group = max(word_group) OVER (PARTITION BY language, model, lexicon) AS headline
FROM lexicon_counts
ORDER BY language, lexicon, word_group DESC, accuracy DESC, model;

COMMENT ON VIEW lexicon_accuracy IS 'One row per model, lexicon and word group: tag accuracy on the whole lexicon, where a missing word is a miss. No other model changes it. Compare models in held_out_lexicon_accuracy.';
COMMENT ON COLUMN lexicon_accuracy.word_group IS 'untagged: words whose tags this model was not given, which differ between models. all: every word.';
