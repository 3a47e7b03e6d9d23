-- One row per language, probe set, model, task and tested token.
CREATE VIEW probe_predictions AS
WITH predictions AS (
    SELECT * EXCLUDE (key), false AS is_baseline FROM probe_results
    UNION ALL BY NAME
    SELECT
        language, dataset, item, 'spelling' AS model, true AS is_baseline, true AS has_vector,
        spelling_predicted AS predicted, spelling_predicted AS combined_predicted
    FROM probe_items
),
items AS (SELECT *, dataset AS probe_set FROM probe_items)
SELECT
    language, probe_set, model, is_baseline, task, token, sentence, word, lemma, label, predicted,
    predicted = label AS is_correct,
    is_ambiguous, has_vector, spelling_predicted, combined_predicted, untrained_predicted,
    start_offset, end_offset, fold
FROM predictions
JOIN items USING (language, dataset, item)
JOIN probe_tokens USING (language, probe_set, task, token)
JOIN probe_sentences USING (language, probe_set, sentence_index);

COMMENT ON VIEW probe_predictions IS 'One row per language, probe set, model, task and tested token, in no order. A model that was trained on tags has rows for its held-out lemmas only.';
COMMENT ON COLUMN probe_predictions.predicted IS 'The answer of the classifier on the model''s vectors. The token was not in its training data.';
COMMENT ON COLUMN probe_predictions.is_ambiguous IS 'The word, as it is spelled, has several labels in this task. Only context can resolve it.';
COMMENT ON COLUMN probe_predictions.combined_predicted IS 'The answer of spelling and the model''s vectors together, which error_reduction counts.';
COMMENT ON COLUMN probe_predictions.fold IS 'From 0 to 4, by a hash of the lemma and the seed. 0 for the test file of a task directory.';
