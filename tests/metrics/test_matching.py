import numpy as np
from support.vectors import make_index, make_match


def test_match_pairs_counts_respelled_words():
    index = make_index(["кот", "коты", "еж", "ежи"], "ru")
    match = make_match(index, "кот:коты\u0301,ёж:ежи,ёж:ежа")
    assert (len(match.matched_pairs), match.n_respelled) == (2, 2)
    assert match.respelled_examples == [("ёж", "еж"), ("коты\u0301", "коты")]


def test_match_pairs_skips_answer_whose_vector_equals_root():
    index = make_index(["burn", "burnt", "burned", "walk", "walked"])
    vectors = np.eye(3)[[0, 0, 1, 2, 2]]
    match = make_match(index, "burn:burnt,burn:burned,walk:walked", get_vectors=vectors.__getitem__)
    assert match.matched_pairs["derived"].to_list() == ["burned"]
    assert match.relations[0].answers.tolist() == [[2]]
    assert match.missing_pairs["word", "reason"].rows() == [("walked", "same vector as the root")]


def test_match_pairs_lists_pairs_with_duplicate_rows():
    match = make_match(make_index(["go", "went", "put"]), "put:put,go:went,Go:Went,cut:cut")
    assert match.duplicate_pairs.rows() == [(2, 1)]
