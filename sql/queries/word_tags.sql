-- One row per word of the list $2 that a lexicon of language $1 has, with its three most frequent tags.
SELECT word, array_to_string(list(tag ORDER BY total_count DESC, tag)[:3], ', ') AS tags
FROM (
    SELECT word, tag, sum(count) AS total_count
    FROM lexicon_tags
    WHERE language = $1 AND word IN (SELECT unnest($2::VARCHAR[]))
    GROUP BY ALL
)
GROUP BY word
