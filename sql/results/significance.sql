CREATE TABLE IF NOT EXISTS relation_tests (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    p_proximity DOUBLE NOT NULL,
    p_shuffle DOUBLE NOT NULL,
    p_signs DOUBLE NOT NULL,
    p_analogy DOUBLE NOT NULL,
    shuffled_concentration DOUBLE NOT NULL,
    pairing_consistency DOUBLE NOT NULL,
    adjusted_concentration DOUBLE,
    adjusted_low DOUBLE,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE relation_tests IS 'One row per model and relation of 10 or more pairs: one-sided p-values before adjustment.';
