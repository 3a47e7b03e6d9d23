CREATE TABLE IF NOT EXISTS similarity_scores (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    n_pairs INTEGER NOT NULL,
    n_covered INTEGER NOT NULL,
    spearman DOUBLE,
    spearman_low DOUBLE,
    spearman_high DOUBLE,
    covered_spearman DOUBLE,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE similarity_scores IS 'One row per model and similarity set. Read it as the view word_similarity.';

CREATE TABLE IF NOT EXISTS similarity_cosines (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    pair INTEGER NOT NULL,
    cosine DOUBLE,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE similarity_cosines IS 'One row per model and pair of a similarity set.';
COMMENT ON COLUMN similarity_cosines.pair IS 'The index from 0 in similarity_pairs, ordered by word_a, word_b and score.';
COMMENT ON COLUMN similarity_cosines.cosine IS 'NULL if the model lacks a word.';

CREATE TABLE IF NOT EXISTS held_out_similarity_scores (
    language VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    test_set VARCHAR,
    model VARCHAR NOT NULL,
    is_trained BOOLEAN NOT NULL,
    n_pairs INTEGER NOT NULL,
    n_covered INTEGER NOT NULL,
    spearman DOUBLE,
    spearman_low DOUBLE,
    spearman_high DOUBLE,
    n_shared INTEGER NOT NULL,
    shared_spearman DOUBLE,
    shared_spearman_low DOUBLE,
    shared_spearman_high DOUBLE,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE held_out_similarity_scores IS 'One row per similarity set, test set and model. Read it as the view held_out_word_similarity.';
