-- Whether the parent $1 has exactly the words that the model $2 was adapted on: its first $3 rows.
WITH parent AS (
    SELECT word FROM embeddings WHERE model = $1 UNION SELECT word FROM aliases WHERE model = $1
),
child AS (
    SELECT word FROM embeddings WHERE model = $2 AND position < $3
    UNION SELECT word FROM aliases WHERE model = $2
)
SELECT bool_and(parent.word IS NOT NULL AND child.word IS NOT NULL)
FROM parent FULL JOIN child USING (word)
