-- The language of model $1 whose vocabulary contains the most words of the list $2.
SELECT language
FROM model_languages LEFT JOIN vocabulary USING (language)
WHERE model = $1
GROUP BY language
ORDER BY count(*) FILTER (list_contains($2, word)) DESC, language
LIMIT 1
