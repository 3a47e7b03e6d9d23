CREATE TABLE IF NOT EXISTS twin_tests (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    p_shuffle DOUBLE NOT NULL,
    p_signs DOUBLE NOT NULL,
    adjusted_low DOUBLE,
    p_twin DOUBLE,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE twin_tests IS 'One row per model with an untrained baseline, and relation of 10 or more pairs: the baseline''s tests of direction.';
COMMENT ON COLUMN twin_tests.p_twin IS 'That the model finds more words than its untrained baseline, by a sign test.';

CREATE TABLE IF NOT EXISTS common_answers (
    language VARCHAR NOT NULL,
    model VARCHAR,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    pair INTEGER NOT NULL,
    correct BOOLEAN,
    control_correct BOOLEAN,
    twin_correct BOOLEAN,
    competitors INTEGER[],
    control_competitors INTEGER[],
    twin_competitors INTEGER[],
    scored BOOLEAN NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE common_answers IS 'One row per model and pair that it has or is not scored on, in relations of 10 or more pairs: does the mean offset find the word among the leaderboard''s candidates?';
COMMENT ON COLUMN common_answers.model IS 'NULL for the spelling baseline, which is scored on a sample of a very large set.';
COMMENT ON COLUMN common_answers.correct IS 'NULL if the model lacks the pair.';
COMMENT ON COLUMN common_answers.control_correct IS 'The same for the spelling control; twin_correct is for the untrained baseline.';
COMMENT ON COLUMN common_answers.competitors IS 'The values of candidate_words.row that outrank the answer. NULL if there are over 100.';
COMMENT ON COLUMN common_answers.scored IS 'False if the pair is in the model''s training data.';

CREATE TABLE IF NOT EXISTS control_tests (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    concentration DOUBLE NOT NULL,
    control_concentration DOUBLE NOT NULL,
    p_control DOUBLE NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE control_tests IS 'One row per model and relation of 10 or more pairs: the standardised model beside its spelling control.';
COMMENT ON COLUMN control_tests.p_control IS 'That the model finds more words than its spelling control, by a sign test.';

CREATE TABLE IF NOT EXISTS candidate_sets (
    language VARCHAR NOT NULL,
    model VARCHAR,
    pair_set VARCHAR NOT NULL,
    n_words INTEGER NOT NULL,
    control_error DOUBLE NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE candidate_sets IS 'One row per model and pair set: how many words of the vocabulary and the pair set it has.';
COMMENT ON COLUMN candidate_sets.control_error IS 'The standard error that a fit on those words adds to the log odds of lookalike_score.';

CREATE TABLE IF NOT EXISTS candidate_words (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    word VARCHAR NOT NULL,
    row INTEGER NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE candidate_words IS 'One row per model, pair set and leaderboard candidate that the model has. Words with the same row have one vector.';
