-- One row per pair set, test set and ranked model.
SELECT *, pair_set AS dataset
FROM (FROM leaderboard WHERE test_set IS NULL UNION ALL BY NAME FROM held_out_leaderboard)
WHERE rank IS NOT NULL
