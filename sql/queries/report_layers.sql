-- One row per pair set and scored layer, in the order of depth.
SELECT leaderboard.*, layer FROM leaderboard JOIN models USING (language, model)
WHERE layer IS NOT NULL AND NOT is_baseline AND test_set IS NULL AND score IS NOT NULL
ORDER BY language, pair_set, try_cast(layer AS INTEGER) NULLS LAST, model
