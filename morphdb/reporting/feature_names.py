"""Full names of Universal Dependencies and UniMorph abbreviations, for the report's filter."""

import re

# Each comma-separated item is a feature name followed by its abbreviations.
_FEATURE_NAMES = """
    nominative nom, accusative acc, genitive gen, dative dat, instrumental ins, locative loc,
    ablative abl, vocative voc, ergative erg, absolutive abs, partitive par prt, essive ess,
    translative tra trans, inessive ine, elative ela, illative ill, adessive ade, allative all,
    abessive abe priv, comitative com, benefactive ben,
    singular sing sg, plural plur pl, dual du,
    masculine masc, feminine fem, neuter neut, animate anim, inanimate inan,
    definite def, indefinite ind indf ndef,
    present pres prs, past pst, future fut, pluperfect pqp, imperfect imp, imperfective imp ipfv,
    perfective perf pfv, perfect perf prf, progressive prog, habitual hab,
    indicative ind, imperative imp, subjunctive sub sbjv, conditional cnd cond, optative opt,
    potential pot, active act, passive pass, middle mid, causative cau caus, reflexive reflex refl,
    finite fin, infinitive inf nfin, participle part ptcp, gerund ger, converb conv cvb,
    positive pos, negative neg, comparative cmp cmpr, superlative sup sprl, possessive poss psor,
    first 1 1st, second 2 2nd, third 3 3rd,
    noun n, verb v, adjective adj, adverb adv, pronoun pron pro, determiner det, numeral num,
    auxiliary aux, adposition adp, proper propn
"""
SYNONYM_GROUPS = [item.split() for item in _FEATURE_NAMES.split(",")]


def list_feature_synonyms(relation: str) -> list[str]:
    """Return the synonyms of the features in `relation`: `Plur` gives plural, plur and pl."""
    if relation.startswith("-") or relation.endswith("-"):
        return []  # an affix, such as -al or sub-
    tokens = set(re.findall(r"[a-z]+|\d", relation.lower()))
    return [word for group in SYNONYM_GROUPS if tokens.intersection(group) for word in group]
