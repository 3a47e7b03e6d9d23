CREATE TABLE IF NOT EXISTS lexicon_words (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    word VARCHAR NOT NULL,
    model_row INTEGER NOT NULL,
    shown BOOLEAN NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE lexicon_words IS 'One row per model and word of a lexicon that it has.';
COMMENT ON COLUMN lexicon_words.model_row IS 'Equal for words that are one to the model.';
COMMENT ON COLUMN lexicon_words.shown IS 'Its tags are in the training data of the model or of a parent.';

CREATE TABLE IF NOT EXISTS lexicon_counts (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    word_group VARCHAR NOT NULL,
    n_words INTEGER NOT NULL,
    n_covered INTEGER NOT NULL,
    n_correct INTEGER NOT NULL,
    n_correct_majority INTEGER NOT NULL,
    n_correct_suffix INTEGER NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE lexicon_counts IS 'One row per model, lexicon and word group: the counts behind lexicon_accuracy.';

CREATE TABLE IF NOT EXISTS tag_counts (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    word_group VARCHAR NOT NULL,
    n_words INTEGER NOT NULL,
    n_correct INTEGER NOT NULL,
    k INTEGER,
    n_correct_majority INTEGER NOT NULL,
    n_correct_suffix INTEGER NOT NULL,
    word_coverage DOUBLE NOT NULL,
    token_coverage DOUBLE NOT NULL,
    whole_n_words INTEGER,
    whole_n_correct INTEGER,
    whole_n_correct_suffix INTEGER,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE tag_counts IS 'One row per model, lexicon and word group: the counts behind tag_accuracy.';

CREATE TABLE IF NOT EXISTS morphosim (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    word_group VARCHAR NOT NULL,
    k INTEGER NOT NULL,
    n_words INTEGER NOT NULL,
    mean_distance DOUBLE NOT NULL,
    random_distance DOUBLE NOT NULL,
    mean_distance_low DOUBLE,
    mean_distance_high DOUBLE,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE morphosim IS 'One row per model, lexicon, word group and number of neighbours k.';
COMMENT ON COLUMN morphosim.mean_distance IS 'Mean least Hamming distance between the tags of a word and of its neighbours. Lower is better.';
COMMENT ON COLUMN morphosim.random_distance IS 'The same with random words as neighbours.';

CREATE TABLE IF NOT EXISTS held_out_tag_counts (
    language VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    test_set VARCHAR,
    model VARCHAR NOT NULL,
    is_trained BOOLEAN NOT NULL,
    word_group VARCHAR NOT NULL,
    n_words INTEGER NOT NULL,
    n_correct INTEGER NOT NULL,
    k INTEGER,
    n_correct_majority INTEGER NOT NULL,
    n_correct_suffix INTEGER NOT NULL,
    word_coverage DOUBLE NOT NULL,
    token_coverage DOUBLE NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE held_out_tag_counts IS 'One row per lexicon, test set and model: the counts behind held_out_tag_accuracy.';

CREATE TABLE IF NOT EXISTS held_out_lexicon_counts (
    language VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    test_set VARCHAR,
    model VARCHAR NOT NULL,
    is_trained BOOLEAN NOT NULL,
    word_group VARCHAR NOT NULL,
    n_words INTEGER NOT NULL,
    n_covered INTEGER NOT NULL,
    n_correct INTEGER NOT NULL,
    n_correct_majority INTEGER NOT NULL,
    n_correct_suffix INTEGER NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE held_out_lexicon_counts IS 'One row per lexicon, test set and model: the counts behind held_out_lexicon_accuracy.';

CREATE TABLE IF NOT EXISTS held_out_morphosim (
    language VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    test_set VARCHAR,
    model VARCHAR NOT NULL,
    is_trained BOOLEAN NOT NULL,
    word_group VARCHAR NOT NULL,
    k INTEGER NOT NULL,
    n_words INTEGER NOT NULL,
    mean_distance DOUBLE NOT NULL,
    random_distance DOUBLE NOT NULL,
    mean_distance_low DOUBLE,
    mean_distance_high DOUBLE,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE held_out_morphosim IS 'One row per lexicon, test set, model and number of neighbours k: morphosim on the words of held_out_tag_accuracy.';
