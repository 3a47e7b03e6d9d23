CREATE VIEW tag_accuracy AS
SELECT
    language, model, lexicon, word_group, n_words,
    n_correct / n_words AS accuracy,
    wilson(n_correct / n_words, n_words, -1) AS accuracy_low,
    wilson(n_correct / n_words, n_words, 1) AS accuracy_high,
    n_correct_majority / n_words AS majority_baseline,
    n_correct_suffix / n_words AS suffix_baseline,
    k,
    word_coverage,
    token_coverage,
    word_group = max(word_group) OVER (PARTITION BY language, model, lexicon) AS headline,
    whole_n_correct / whole_n_words AS whole_accuracy,
    wilson(whole_accuracy, whole_n_words, -1) AS whole_accuracy_low,
    wilson(whole_accuracy, whole_n_words, 1) AS whole_accuracy_high,
    whole_n_correct_suffix / whole_n_words AS whole_suffix_baseline
FROM tag_counts
ORDER BY language, lexicon, word_group DESC, accuracy DESC, model;

COMMENT ON VIEW tag_accuracy IS 'One row per model, lexicon and word group: how often neighbours give a word''s most frequent tag. All models are scored on the same words, so one trained model shrinks the test set of all; held_out_tag_accuracy avoids that.';
COMMENT ON COLUMN tag_accuracy.word_group IS 'untagged: words whose tags no model of the language was given. all: also the words whose tags trained their vectors.';
COMMENT ON COLUMN tag_accuracy.majority_baseline IS 'Always guessing the most frequent tag.';
COMMENT ON COLUMN tag_accuracy.suffix_baseline IS 'Looking up the longest known suffix, with no vectors.';
COMMENT ON COLUMN tag_accuracy.word_coverage IS 'The share of the lexicon''s words that the model has. Accuracy counts only the words that all models have.';
COMMENT ON COLUMN tag_accuracy.token_coverage IS 'The same, weighted by the words'' counts.';
COMMENT ON COLUMN tag_accuracy.headline IS 'The row to quote: untagged, or all if no word is untagged.';
COMMENT ON COLUMN tag_accuracy.whole_accuracy IS 'On the whole lexicon, where a missing word is a miss. The words of a word group are the same for all models.';
COMMENT ON COLUMN tag_accuracy.k IS 'The number of neighbours that most folds chose.';
