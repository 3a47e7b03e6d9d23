-- One row per lexicon, test set and model, with the highest accuracy first.
SELECT held_out_tag_accuracy.* FROM held_out_tag_accuracy JOIN models USING (language, model)
ORDER BY language, lexicon, test_set NULLS FIRST, accuracy DESC, ordinal
