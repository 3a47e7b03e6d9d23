-- The settings, the inputs and the index of results. A change here needs a new format version
-- and a migration. Keys have no constraints, which would triple the size of the bulk tables.

CREATE TABLE IF NOT EXISTS morphdb_format (
    version INTEGER NOT NULL,
    views VARCHAR[],
    views_digest VARCHAR,
    result_tables VARCHAR[],
    results_version VARCHAR
);
COMMENT ON TABLE morphdb_format IS 'One row: the version of the file format.';
COMMENT ON COLUMN morphdb_format.views IS 'The views that morphdb created. It replaces them when they differ from its scripts, and keeps all other views.';
COMMENT ON COLUMN morphdb_format.result_tables IS 'The result tables that morphdb created. It replaces a table whose columns differ from its scripts, and recomputes the rows.';
COMMENT ON COLUMN morphdb_format.results_version IS 'The morphdb version that last updated the results. NULL if an update is due.';

CREATE TABLE IF NOT EXISTS settings (
    solvers VARCHAR[] NOT NULL,
    ignore_case BOOLEAN NOT NULL,
    seed BIGINT NOT NULL,
    queued_models VARCHAR[] NOT NULL,
    pooling VARCHAR NOT NULL DEFAULT 'last'
);
COMMENT ON TABLE settings IS 'One row: the settings that hold for the whole study.';
COMMENT ON COLUMN settings.pooling IS 'Which of a word''s subwords the probe reads: last, mean or first.';
COMMENT ON COLUMN settings.queued_models IS 'Starter models that an interrupted ingest has yet to load.';

CREATE TABLE IF NOT EXISTS languages (
    language VARCHAR NOT NULL,
    rule VARCHAR,
    affixes VARCHAR[],
    affixes_source VARCHAR,
    vocabulary_source VARCHAR,
    vocabulary_fingerprint VARCHAR,
    folded BOOLEAN NOT NULL,
    vocabulary_digest VARCHAR,
    lender_digest VARCHAR
);
COMMENT ON TABLE languages IS 'One row per language: how its affix pairs are made.';
COMMENT ON COLUMN languages.rule IS 'The chosen rule; NULL for the default.';
COMMENT ON COLUMN languages.affixes IS 'The chosen affixes; NULL for the default.';
COMMENT ON COLUMN languages.vocabulary_fingerprint IS 'NULL for the default vocabulary.';
COMMENT ON COLUMN languages.folded IS 'The vocabulary is case-folded: strasse stands for Straße.';
COMMENT ON COLUMN languages.vocabulary_digest IS 'A hash of the words.';
COMMENT ON COLUMN languages.lender_digest IS 'The digest of the input whose words are the vocabulary, in a language that wordfreq lacks.';

CREATE TABLE IF NOT EXISTS vocabulary (language VARCHAR NOT NULL, word VARCHAR NOT NULL, rank INTEGER NOT NULL);
COMMENT ON TABLE vocabulary IS 'One row per language and word: what rules and random baselines draw on.';
COMMENT ON COLUMN vocabulary.rank IS '1 is the most frequent word.';

CREATE TABLE IF NOT EXISTS stored_models (
    model VARCHAR NOT NULL,
    n_words INTEGER NOT NULL,
    dim INTEGER NOT NULL,
    source VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    row_limit BIGINT,
    key_pattern VARCHAR,
    corpora VARCHAR[],
    notes VARCHAR[] NOT NULL,
    ordinal INTEGER NOT NULL,
    parent VARCHAR,
    layer VARCHAR,
    revision VARCHAR,
    recipe VARCHAR,
    n_own_words INTEGER NOT NULL,
    encoder VARCHAR,
    encoder_spec VARCHAR,
    twin VARCHAR,
    parent_digest VARCHAR,
    base_model VARCHAR,
    training_settings STRUCT(
        method VARCHAR, max_tokens BIGINT, tagged_tokens BIGINT, dim BIGINT, epochs BIGINT,
        exact_softmax BOOLEAN, seed BIGINT
    ),
    adaptation_settings STRUCT(language VARCHAR, lexicons VARCHAR[], pair_sets VARCHAR[], seed BIGINT),
    is_standardized BOOLEAN
);
COMMENT ON TABLE stored_models IS 'One row per model. The view models explains the columns that it shares.';
COMMENT ON COLUMN stored_models.n_own_words IS 'The rows that are the model''s own word list. An encoder''s encoded words follow them.';
COMMENT ON COLUMN stored_models.encoder IS 'The same for all layers of one network. NULL for a vector file.';
COMMENT ON COLUMN stored_models.encoder_spec IS 'The specification from which the encoder is reopened, as JSON.';
COMMENT ON COLUMN stored_models.twin IS 'The name of its untrained baseline in twin_embeddings and encoded_words.';
COMMENT ON COLUMN stored_models.parent_digest IS 'The digest that the parent had when this model was adapted from it.';
COMMENT ON COLUMN stored_models.is_standardized IS 'It is the export of a numbered layer, so it is standardised as that layer is.';
COMMENT ON COLUMN stored_models.base_model IS 'The name without a layer suffix, which all layers of one network share.';
COMMENT ON COLUMN stored_models.training_settings IS 'The options of the train command that created the model.';
COMMENT ON COLUMN stored_models.adaptation_settings IS 'The options of the adapt command that created the model.';

CREATE TABLE IF NOT EXISTS model_languages (model VARCHAR NOT NULL, language VARCHAR NOT NULL);
COMMENT ON TABLE model_languages IS 'One row per model and language that it is studied in.';

CREATE TABLE IF NOT EXISTS embeddings (
    model VARCHAR NOT NULL,
    word VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    vector FLOAT[] USING COMPRESSION uncompressed
);
COMMENT ON TABLE embeddings IS 'One row per model and word.';
COMMENT ON COLUMN embeddings.position IS 'The order in the source, from 0, without skipped words. An encoder''s encoded words follow in the order of encoding.';
COMMENT ON COLUMN embeddings.vector IS 'As read, not scaled.';

CREATE TABLE IF NOT EXISTS twin_embeddings (
    model VARCHAR NOT NULL,
    word VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    vector FLOAT[] USING COMPRESSION uncompressed
);
COMMENT ON TABLE twin_embeddings IS 'One row per untrained baseline and word of the study.';

CREATE TABLE IF NOT EXISTS encoded_words (
    model VARCHAR NOT NULL,
    word VARCHAR NOT NULL,
    position INTEGER,
    reads_as VARCHAR,
    cuts INTEGER[]
);
COMMENT ON TABLE encoded_words IS 'One row per encoder or untrained baseline, and word that was passed to it.';
COMMENT ON COLUMN encoded_words.position IS 'NULL if it had no vector for the word.';
COMMENT ON COLUMN encoded_words.reads_as IS 'Words with an equal key are one word to the model, as Haus and haus are to an uncased one.';
COMMENT ON COLUMN encoded_words.cuts IS 'The character offsets between the word''s tokens.';

CREATE TABLE IF NOT EXISTS encoder_states (model VARCHAR NOT NULL, state BLOB NOT NULL);
COMMENT ON TABLE encoder_states IS 'One row per trained or adapted encoder: the weights that give new words their vectors. The untrained baseline of an adapted or exported model has a row too.';

CREATE TABLE IF NOT EXISTS aliases (model VARCHAR NOT NULL, word VARCHAR NOT NULL, position INTEGER NOT NULL);
COMMENT ON TABLE aliases IS 'One row per model and further word that shares a row of embeddings, as in spaCy models.';

CREATE TABLE IF NOT EXISTS skipped_words (model VARCHAR NOT NULL, word VARCHAR NOT NULL, reason VARCHAR NOT NULL);
COMMENT ON TABLE skipped_words IS 'One row per source row that was left out of a model.';

CREATE TABLE IF NOT EXISTS pair_sets (
    language VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    notes VARCHAR[] NOT NULL,
    digest VARCHAR NOT NULL,
    reader VARCHAR
);
COMMENT ON TABLE pair_sets IS 'One row per language and pair set. A rule''s set is named after the rule.';
COMMENT ON COLUMN pair_sets.digest IS 'A hash of the stored rows. The fingerprint is a hash of the source.';
COMMENT ON COLUMN pair_sets.reader IS 'pairs or contrasts, after the option that added the set; or rule.';

CREATE TABLE IF NOT EXISTS affix_pairs (
    language VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    relation VARCHAR NOT NULL,
    pair INTEGER NOT NULL,
    root VARCHAR NOT NULL,
    derived VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    letter_case VARCHAR NOT NULL,
    relation_group VARCHAR,
    is_first BOOLEAN NOT NULL
);
COMMENT ON TABLE affix_pairs IS 'One row per accepted answer.';
COMMENT ON COLUMN affix_pairs.relation IS '-ed, un-, or the source''s own label.';
COMMENT ON COLUMN affix_pairs.pair IS 'Numbers the pairs of a set. Alternative answers share a number.';
COMMENT ON COLUMN affix_pairs.letter_case IS 'exact, or folded for pairs from wordfreq''s lists, where haus stands for Haus.';
COMMENT ON COLUMN affix_pairs.is_first IS 'This is the pair''s first answer.';
COMMENT ON COLUMN affix_pairs.position IS 'The order in the set, from 0.';
COMMENT ON COLUMN affix_pairs.relation_group IS 'The source''s own grouping, else the part of speech, else prefix or suffix.';

CREATE TABLE IF NOT EXISTS listed_questions (
    language VARCHAR NOT NULL,
    pair_set VARCHAR NOT NULL,
    example INTEGER NOT NULL,
    query INTEGER NOT NULL
);
COMMENT ON TABLE listed_questions IS 'One row per question of a set that lists its own, as two values of affix_pairs.pair.';

CREATE TABLE IF NOT EXISTS lexicons (
    language VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    notes VARCHAR[] NOT NULL,
    digest VARCHAR NOT NULL,
    reader VARCHAR
);
COMMENT ON TABLE lexicons IS 'One row per language and tag lexicon.';

CREATE TABLE IF NOT EXISTS lexicon_tags (
    language VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    word VARCHAR NOT NULL,
    tag VARCHAR NOT NULL,
    count BIGINT NOT NULL
);
COMMENT ON TABLE lexicon_tags IS 'One row per lexicon, word and tag.';
COMMENT ON COLUMN lexicon_tags.tag IS 'Sub-tags joined by |, part of speech first.';

CREATE TABLE IF NOT EXISTS lexicon_lemmas (
    language VARCHAR NOT NULL,
    lexicon VARCHAR NOT NULL,
    word VARCHAR NOT NULL,
    lemma VARCHAR NOT NULL,
    count BIGINT NOT NULL
);
COMMENT ON TABLE lexicon_lemmas IS 'One row per lexicon, word and lemma, where the source gives lemmas.';

CREATE TABLE IF NOT EXISTS similarity_sets (
    language VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    notes VARCHAR[] NOT NULL,
    digest VARCHAR NOT NULL,
    reader VARCHAR
);
COMMENT ON TABLE similarity_sets IS 'One row per language and set of word pairs that people scored for similarity.';

CREATE TABLE IF NOT EXISTS similarity_pairs (
    language VARCHAR NOT NULL,
    dataset VARCHAR NOT NULL,
    word_a VARCHAR NOT NULL,
    word_b VARCHAR NOT NULL,
    score DOUBLE NOT NULL
);
COMMENT ON TABLE similarity_pairs IS 'One row per scored pair.';

CREATE TABLE IF NOT EXISTS tagged_words (model VARCHAR NOT NULL, word VARCHAR NOT NULL);
COMMENT ON TABLE tagged_words IS 'One row per model and word whose tags were in its training data or in a parent''s.';

CREATE TABLE IF NOT EXISTS shown_pairs (model VARCHAR NOT NULL, root VARCHAR NOT NULL, derived VARCHAR NOT NULL);
COMMENT ON TABLE shown_pairs IS 'One row per model and pair in its training data or in a parent''s.';

CREATE TABLE IF NOT EXISTS training_epochs (
    model VARCHAR NOT NULL,
    epoch INTEGER NOT NULL,
    loss DOUBLE,
    perplexity DOUBLE,
    tokens_per_second DOUBLE
);
COMMENT ON TABLE training_epochs IS 'One row per trained model and epoch.';
COMMENT ON COLUMN training_epochs.perplexity IS 'On held-out text. Lower is better.';

CREATE TABLE IF NOT EXISTS runs (
    language VARCHAR,
    model VARCHAR,
    pair_set VARCHAR,
    lexicon VARCHAR,
    dataset VARCHAR,
    task VARCHAR NOT NULL,
    fingerprint VARCHAR,
    seconds DOUBLE NOT NULL,
    version VARCHAR NOT NULL,
    warning VARCHAR,
    key VARCHAR NOT NULL
);
COMMENT ON TABLE runs IS 'One row per completed job.';
COMMENT ON COLUMN runs.task IS 'A solver, or another analysis such as offsets, tests or tags.';
COMMENT ON COLUMN runs.fingerprint IS 'For the task shared words: a hash of the words that all models have.';
COMMENT ON COLUMN runs.seconds IS 'The duration. Among jobs that ran together, the first has the total.';
COMMENT ON COLUMN runs.version IS 'The morphdb version that ran the job.';
COMMENT ON COLUMN runs.warning IS 'A message that status shows, such as why the model has few of the words.';
COMMENT ON COLUMN runs.key IS 'A hash of its inputs, the settings that it reads and the version of its analysis. Its rows in other tables have the same key.';

CREATE TABLE IF NOT EXISTS probe_sets (
    language VARCHAR NOT NULL,
    probe_set VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    notes VARCHAR[] NOT NULL,
    digest VARCHAR NOT NULL,
    reader VARCHAR
);
COMMENT ON TABLE probe_sets IS 'One row per language and probe set: labelled tokens in their sentences.';

CREATE TABLE IF NOT EXISTS probe_sentences (
    language VARCHAR NOT NULL,
    probe_set VARCHAR NOT NULL,
    sentence_index INTEGER NOT NULL,
    sentence VARCHAR NOT NULL
);
COMMENT ON TABLE probe_sentences IS 'One row per sentence of a probe set, as it is written.';

CREATE TABLE IF NOT EXISTS probe_tokens (
    language VARCHAR NOT NULL,
    probe_set VARCHAR NOT NULL,
    task VARCHAR NOT NULL,
    token INTEGER NOT NULL,
    sentence_index INTEGER NOT NULL,
    start_offset INTEGER NOT NULL,
    end_offset INTEGER NOT NULL,
    word VARCHAR NOT NULL,
    lemma VARCHAR,
    label VARCHAR NOT NULL,
    split VARCHAR
);
COMMENT ON TABLE probe_tokens IS 'One row per task and token of a probe set.';
COMMENT ON COLUMN probe_tokens.task IS 'A word class and a feature, such as NOUN Case, or the name of a task directory.';
COMMENT ON COLUMN probe_tokens.token IS 'Numbers the tokens of a set from 0. A token has the same number in every task.';
COMMENT ON COLUMN probe_tokens.start_offset IS 'With end_offset, the characters of the sentence that the token covers. A word inside a multiword token covers that whole token.';
COMMENT ON COLUMN probe_tokens.lemma IS 'NULL if the source has none.';
COMMENT ON COLUMN probe_tokens.split IS 'train, dev or test in a task directory. NULL in a treebank, which is split into folds by lemma.';
