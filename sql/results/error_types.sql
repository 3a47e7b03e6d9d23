CREATE TABLE IF NOT EXISTS wrong_kinds (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    pair INTEGER NOT NULL,
    reverse BOOLEAN NOT NULL,
    predicted VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE wrong_kinds IS 'One row per model, query pair, direction of the question, and wrong word that is not unrelated.';
