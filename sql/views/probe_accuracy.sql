-- One row per language, probe set, model and task.
CREATE VIEW probe_accuracy AS
SELECT
    language,
    dataset AS probe_set,
    coalesce(scores.model, 'spelling') AS model,
    scores.model IS NULL AS is_baseline,
    scores.* EXCLUDE (language, dataset, model, test_set, key),
    base_model, layer, test_set
FROM probe_task_scores AS scores
LEFT JOIN stored_models USING (model)
ORDER BY language, probe_set, is_baseline, ordinal, task;

COMMENT ON VIEW probe_accuracy IS 'One row per language, probe set, model and task, with the baselines on the same tokens. probe_leaderboard explains the columns.';
COMMENT ON COLUMN probe_accuracy.task IS 'A word class and a feature, such as NOUN Case, or the name of a task directory.';
