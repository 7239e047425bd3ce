import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whichfacts.core.text import (
    contains,
    count_tokens,
    located_units,
    sentence_spans,
    split_sentences,
    terms,
    units,
    vocabulary,
    words,
)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("LiAlO₂", "LiAlO2"),
        ("LiAlO$_2$", "lialo2"),
        ("Li_{1.3}Al", "Li1.3Al"),
        ("cracked coatings", "Coating cracks"),
        ("stabilised", "stabilizing"),
        ("solid_electrolyte", "solid–electrolyte"),
        ("Agremiação", "agremiacao"),
        ("ＡＢＣ", "abc"),
        ("elec\u00adtrode", "electrode"),
        ("1,500.0 mAh", "1500mAh"),
        ("1954-07-29", "29th of July, 1954"),
        ("J. R. R. Tolkien", "J.R.R. Tolkien"),
        ("МОСКВА", "москва"),
        ("\u22124.0 °C", "(-4 °C)"),
        ("Li⁺", "Li+"),
        ("C♯", "c#"),
        ("COVID-19", "covid 19"),
        ("5%-10%", "5 to 10"),
        ("3月-4月", "3月 4月"),
        ("a+b=x", "b x"),
        ("갈매기호는 건조했나요", "갈매기호를 건조했다"),
        ("학생들에게는", "학생이"),
        ("C#은", "C#"),
    ],
)
def test_spellings_of_one_thing_have_the_same_terms(one, other):
    assert terms(one) == terms(other) != frozenset()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *[("4.5 V", "4.2 V"), ("100", "10"), ("LiO2", "Li2O"), ("काम", "कम")],
        *[("C", "C++"), ("C", "C#"), ("C++11", "C#11"), ("C#是", "C是"), ("O+", "O-")],
        *[("-4", "4"), ("x=-4", "x=4"), ("温度是-4", "温度是4"), ("국가", "국"), ("사과", "사")],
    ],
)
def test_different_things_have_different_terms(one, other):
    assert terms(one) != terms(other)


def test_matching_respects_word_boundaries():
    assert not contains("It will alleviate swelling", "via")
    assert contains("It works via swelling", "via")
    assert not contains("female", "male", inflected=False)


def test_scripts_without_spaces_match_inside_a_sentence():
    assert terms("锂电池") <= vocabulary("这种锂电池很安全")
    assert terms("锂") <= vocabulary("这种锂电池很安全")
    assert not terms("钠离子") & vocabulary("这种锂电池很安全")


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("고양이는 잔다", "고양이"),
        ("제주도에서는", "제주도"),
        ("他在A站等车", "A站"),
        ("猫が寝る", "猫"),
    ],
)
def test_a_phrase_is_found_whatever_is_written_onto_it(text, phrase):
    assert contains(text, phrase, inflected=False)


def test_a_name_made_of_function_words_keeps_them():
    assert terms("The Who") == {"the", "who"}
    assert terms("the anode of a cell") == {"anod", "cell"}


def test_token_estimate_counts_words_parts_and_symbols():
    assert count_tokens("a polyoxotungstate, 42") == 1 + 2 + 1 + 2


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text())
def test_any_text_holds_its_own_terms(text):
    assert terms(text) <= vocabulary(text)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("Cc+#-4. 東京の고양이는"))
def test_each_unit_knows_its_word(text):
    located = located_units(text)
    assert tuple(unit.text for unit in located) == units(text)
    assert all(unit.text in words(text)[unit.place] for unit in located)


@pytest.mark.parametrize(
    ("gap", "sentences"),
    [
        (" ", ["Dr. Varga moved to the U.S. in 1999.", "It cost 3.5 million!", "Why?"]),
        ("", ["北京是首都。", "它很大！", "你去过吗？"]),
        ("", ["東京は首都です。", "人口は多い。"]),
        (" ", ["서울은 수도입니다.", "인구가 많습니다."]),
        ("\n", ["Fares rose.", "| Line. One | Fare |", "|---|---|", "| A. Red | 3. Cheap |"]),
        ("\n", ["# Steps. All", "- Mix it. Then wait.\n  Stir.", "2. Bake. Cool.", "Enjoy."]),
        ("\n\n", ["Run this.", "```py\nx = 1. \n\nprint(x). Done\n```", "It prints."]),
        ("<SEP>", ["A tutor", "She is tall."]),
        (" ", ["A line that is\nwrapped goes on.", "Half \ud83d a character stays."]),
    ],
)
def test_sentences_are_found_word_for_word(gap, sentences):
    assert split_sentences(f" {gap.join(sentences)}\n") == sentences


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text('aB1.!?。"()|-*`# \n\r\xa0'))
def test_only_space_lies_between_sentences(text):
    edges = [0, *(edge for span in sentence_spans(text) for edge in span), len(text)]
    assert edges == sorted(edges)
    assert not any(text[a:b].strip() for a, b in zip(edges[::2], edges[1::2], strict=True))
