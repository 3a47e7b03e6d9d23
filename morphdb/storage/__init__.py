"""The study file: connection, schema, migrations and repositories. Only this imports duckdb."""
