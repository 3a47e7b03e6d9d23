CREATE TABLE IF NOT EXISTS ranked_relations (
    language VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    relation_group VARCHAR,
    n_pairs INTEGER NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE ranked_relations IS 'One row per relation that the leaderboard counts.';

CREATE TABLE IF NOT EXISTS ranking_scores (
    language VARCHAR NOT NULL,
    model VARCHAR,
    pair_set VARCHAR NOT NULL,
    learned DOUBLE,
    learned_low DOUBLE,
    learned_high DOUBLE,
    score DOUBLE,
    score_low DOUBLE,
    score_high DOUBLE,
    covered_score DOUBLE,
    coverage DOUBLE,
    candidate_coverage DOUBLE,
    lookalike_score DOUBLE,
    twin_score DOUBLE,
    n_pairs INTEGER NOT NULL,
    only_spelling BOOLEAN NOT NULL,
    test_set VARCHAR,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE ranking_scores IS 'One row per model and pair set. Read it as the view leaderboard.';

CREATE TABLE IF NOT EXISTS ranking_differences (
    language VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    model_a VARCHAR NOT NULL,
    model_b VARCHAR NOT NULL,
    difference DOUBLE,
    difference_low DOUBLE,
    difference_high DOUBLE,
    score_difference DOUBLE,
    covered_difference DOUBLE,
    learned_a DOUBLE,
    learned_b DOUBLE,
    n_pairs INTEGER NOT NULL,
    same_candidates BOOLEAN NOT NULL,
    test_set VARCHAR,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE ranking_differences IS 'One row per pair set and two models. Read it as the view leaderboard_differences.';

CREATE TABLE IF NOT EXISTS held_out_ranking_scores (
    language VARCHAR NOT NULL,
    model VARCHAR,
    pair_set VARCHAR NOT NULL,
    learned DOUBLE,
    learned_low DOUBLE,
    learned_high DOUBLE,
    score DOUBLE,
    score_low DOUBLE,
    score_high DOUBLE,
    covered_score DOUBLE,
    coverage DOUBLE,
    candidate_coverage DOUBLE,
    lookalike_score DOUBLE,
    twin_score DOUBLE,
    n_pairs INTEGER NOT NULL,
    only_spelling BOOLEAN NOT NULL,
    is_trained BOOLEAN NOT NULL,
    test_set VARCHAR NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE held_out_ranking_scores IS 'One row per pair set, test set and model. Read it as the view held_out_leaderboard.';

CREATE TABLE IF NOT EXISTS held_out_ranking_differences (
    language VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    model_a VARCHAR NOT NULL,
    model_b VARCHAR NOT NULL,
    difference DOUBLE,
    difference_low DOUBLE,
    difference_high DOUBLE,
    score_difference DOUBLE,
    covered_difference DOUBLE,
    learned_a DOUBLE,
    learned_b DOUBLE,
    n_pairs INTEGER NOT NULL,
    same_candidates BOOLEAN NOT NULL,
    test_set VARCHAR NOT NULL,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE held_out_ranking_differences IS 'One row per pair set, test set and two models. Read it as the view held_out_differences.';
