-- One row per study, with the morphdb versions that computed its results.
SELECT solvers, ignore_case, seed,
    (SELECT list(DISTINCT version ORDER BY version) FROM runs) AS versions
FROM settings
