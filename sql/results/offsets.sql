CREATE TABLE IF NOT EXISTS random_baseline (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    n_words INTEGER NOT NULL,
    mean_diff_norm DOUBLE NOT NULL,
    mean_diff_of_diffs DOUBLE NOT NULL,
    offset_concentration DOUBLE NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE random_baseline IS 'One row per model: the offset measures of random pairs of distinct vocabulary words.';
COMMENT ON COLUMN random_baseline.n_words IS 'The words that the pairs were drawn from.';

CREATE TABLE IF NOT EXISTS pair_norms (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    pair INTEGER NOT NULL,
    root VARCHAR NOT NULL,
    derived VARCHAR NOT NULL,
    root_word VARCHAR NOT NULL,
    derived_word VARCHAR NOT NULL,
    diff_norm DOUBLE NOT NULL,
    diff_of_diffs DOUBLE,
    alignment DOUBLE,
    cosine DOUBLE NOT NULL,
    random_cosine DOUBLE NOT NULL,
    split VARCHAR,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE pair_norms IS 'One row per model and pair that it has.';
COMMENT ON COLUMN pair_norms.derived IS 'The first accepted answer that the model has.';
COMMENT ON COLUMN pair_norms.root_word IS 'The model''s spelling; joins embeddings.word.';
COMMENT ON COLUMN pair_norms.derived_word IS 'The model''s spelling; joins embeddings.word.';
COMMENT ON COLUMN pair_norms.diff_norm IS 'The length of the offset, derived − root.';
COMMENT ON COLUMN pair_norms.diff_of_diffs IS 'Mean distance from the relation''s other offsets. Lower is more regular.';
COMMENT ON COLUMN pair_norms.alignment IS 'Mean cosine with the relation''s other offsets. Higher is more regular.';
COMMENT ON COLUMN pair_norms.cosine IS 'Between root and derived word.';
COMMENT ON COLUMN pair_norms.random_cosine IS 'Mean cosine of random words of the same two frequencies.';
COMMENT ON COLUMN pair_norms.split IS 'How the tokenizer cuts the derived word: whole, aligned or misaligned.';

CREATE TABLE IF NOT EXISTS known_words (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    word VARCHAR NOT NULL,
    reason VARCHAR,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE known_words IS 'One row per model and word of a pair that was left out, unless the word is simply not in the model. Read it as the view missing_words.';
COMMENT ON COLUMN known_words.reason IS 'Why the model lacks the word. NULL if it has it.';

CREATE TABLE IF NOT EXISTS dropped_pairs (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    pair INTEGER NOT NULL,
    root VARCHAR NOT NULL,
    derived VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE dropped_pairs IS 'One row per model and pair that was left out for another cause than a missing word. Read it as the view missing_words.';

CREATE TABLE IF NOT EXISTS distributions (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR,
    relation VARCHAR,
    measure VARCHAR NOT NULL,
    bin_start DOUBLE NOT NULL,
    bin_end DOUBLE NOT NULL,
    n BIGINT NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE distributions IS 'One row per model, relation, measure and histogram bin.';
COMMENT ON COLUMN distributions.relation IS 'NULL for the random baseline.';
COMMENT ON COLUMN distributions.measure IS 'diff_norm or diff_of_diffs.';
COMMENT ON COLUMN distributions.bin_end IS 'Bins are 1/40 of the random mean norm wide. The one at 10 times that norm also holds all longer values.';
