CREATE TABLE IF NOT EXISTS probe_items (
    language VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    item INTEGER NOT NULL,
    task VARCHAR NOT NULL,
    token INTEGER NOT NULL,
    fold INTEGER NOT NULL,
    is_ambiguous BOOLEAN NOT NULL,
    spelling_predicted VARCHAR NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE probe_items IS 'One row per probe set, task and tested token. Read it as the view probe_predictions.';

CREATE TABLE IF NOT EXISTS probe_results (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    item INTEGER NOT NULL,
    predicted VARCHAR NOT NULL,
    combined_predicted VARCHAR NOT NULL,
    untrained_predicted VARCHAR,
    has_vector BOOLEAN NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE probe_results IS 'One row per model and row of probe_items that is held out for it. Read it as the view probe_predictions.';

CREATE TABLE IF NOT EXISTS probe_scores (
    language VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    test_set VARCHAR,
    model VARCHAR,
    is_own_test_set BOOLEAN NOT NULL,
    accuracy DOUBLE NOT NULL,
    accuracy_low DOUBLE NOT NULL,
    accuracy_high DOUBLE NOT NULL,
    error_reduction DOUBLE,
    error_reduction_low DOUBLE,
    error_reduction_high DOUBLE,
    untrained_accuracy DOUBLE,
    spelling_accuracy DOUBLE NOT NULL,
    lead_over_spelling DOUBLE,
    lead_over_spelling_low DOUBLE,
    lead_over_spelling_high DOUBLE,
    majority_accuracy DOUBLE NOT NULL,
    coverage DOUBLE NOT NULL,
    n_tokens INTEGER NOT NULL,
    n_tasks INTEGER NOT NULL,
    ambiguous_accuracy DOUBLE,
    ambiguous_accuracy_low DOUBLE,
    ambiguous_accuracy_high DOUBLE,
    ambiguous_spelling_accuracy DOUBLE,
    n_ambiguous INTEGER NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE probe_scores IS 'One row per probe set, test set and model; the spelling baseline has no model. Read it as the view probe_leaderboard.';

CREATE TABLE IF NOT EXISTS probe_task_scores (
    language VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    test_set VARCHAR,
    model VARCHAR,
    task VARCHAR NOT NULL,
    n_tokens INTEGER NOT NULL,
    accuracy DOUBLE NOT NULL,
    accuracy_low DOUBLE NOT NULL,
    accuracy_high DOUBLE NOT NULL,
    spelling_accuracy DOUBLE NOT NULL,
    lead_over_spelling DOUBLE,
    lead_over_spelling_low DOUBLE,
    lead_over_spelling_high DOUBLE,
    majority_accuracy DOUBLE NOT NULL,
    untrained_accuracy DOUBLE,
    error_reduction DOUBLE,
    error_reduction_low DOUBLE,
    error_reduction_high DOUBLE,
    coverage DOUBLE NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE probe_task_scores IS 'One row per probe set, model and task. Read it as the view probe_accuracy.';

CREATE TABLE IF NOT EXISTS probe_score_differences (
    language VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    test_set VARCHAR,
    is_own_test_set BOOLEAN NOT NULL,
    model_a VARCHAR NOT NULL,
    model_b VARCHAR NOT NULL,
    difference DOUBLE NOT NULL,
    difference_low DOUBLE NOT NULL,
    difference_high DOUBLE NOT NULL,
    n_tokens INTEGER NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE probe_score_differences IS 'One row per probe set, test set and two models. Read it as the views probe_differences and probe_held_out_differences.';
