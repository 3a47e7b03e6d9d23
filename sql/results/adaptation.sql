CREATE TABLE IF NOT EXISTS adaptation_scores (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    measure VARCHAR NOT NULL,
    input VARCHAR NOT NULL,
    version VARCHAR NOT NULL,
    n INTEGER NOT NULL,
    value DOUBLE,
    value_low DOUBLE,
    value_high DOUBLE,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE adaptation_scores IS 'One row per adapted model, measure, dataset and version. Read it as the view adaptations.';
