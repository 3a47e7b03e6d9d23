-- One row per input and language.
SELECT 'model' AS kind, model AS name, language,
    format('{:,} words × {}', n_words, dim) AS size, source,
    list_filter([
        'Only the first ' || row_limit || ' rows.', 'Keys mapped by ' || key_pattern,
        'Revision ' || revision || '.', 'Adapted from ' || parent || '.'
    ], lambda note: note IS NOT NULL) AS notes,
    ordinal
FROM models
UNION ALL
SELECT 'vocabulary', language, language, format('{:,} words', count(*)), vocabulary_source, [], 1e6
FROM languages JOIN vocabulary USING (language)
GROUP BY language, vocabulary_source
