CREATE TABLE IF NOT EXISTS pair_scores (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    pair INTEGER NOT NULL,
    solver VARCHAR NOT NULL,
    n_questions INTEGER NOT NULL,
    n_unanswerable INTEGER NOT NULL,
    n_correct INTEGER NOT NULL,
    n_correct_inputs_allowed INTEGER NOT NULL,
    answer_rank INTEGER,
    examples_sampled BOOLEAN NOT NULL,
    root VARCHAR NOT NULL,
    derived VARCHAR NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE pair_scores IS 'One row per model, query pair and solver.';
COMMENT ON COLUMN pair_scores.n_unanswerable IS 'Questions whose only answers are inputs. Not part of n_questions.';
COMMENT ON COLUMN pair_scores.answer_rank IS 'For solvers with one question per pair. 1 is correct.';
COMMENT ON COLUMN pair_scores.examples_sampled IS 'The relation is so large that 2,000 examples were drawn.';

CREATE TABLE IF NOT EXISTS wrong_words (
    language VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    pair INTEGER NOT NULL,
    solver VARCHAR NOT NULL,
    predicted VARCHAR,
    n INTEGER NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE wrong_words IS 'One row per model, query pair, solver and wrong word given. Read it as the view wrong_answers.';
