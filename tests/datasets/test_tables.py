import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphdb.datasets import tables
from morphdb.datasets.tables import escape_formula, unescape_formula
from morphdb.errors import MorphDBError


@given(st.text("'-=+@ \ta"))
def test_escape_formula_is_safe_and_reversible(text):
    assert not escape_formula(text).lstrip().startswith(("=", "+", "-", "@"))
    assert not escape_formula(text).startswith("\t")
    assert unescape_formula(escape_formula(text)) == text


def test_table_rejects_too_many_rows_on_construction(write_file):
    with pytest.raises(MorphDBError, match="limit of 3 rows"):
        tables.Table(write_file("a\nb\nc\nd\n"), "en", max_rows=3)
