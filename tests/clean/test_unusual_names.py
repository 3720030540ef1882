"""Names in other scripts, spelt-out generations, and what gets pasted along with a name."""

import pytest

from tests.clean.cleaning import clean, read, values_of


def parts(text, property_name="name", **mapping):
    return values_of(clean({"text": [text]}, columns={"text": property_name}, **mapping))


@pytest.mark.parametrize(
    ("name", "key", "form"),
    [
        ("北京青松科技有限公司", "beijing qingsong keji", "有限公司"),
        ("株式会社吉田建設", "jitian jianshe", "株式会社"),
        ("吉田建設（株）", "jitian jianshe", "株式会社"),
        ("㈜가람전자", "galam jeonja", "주식회사"),
        ("가람 전자 주식회사", "galam jeonja", "주식회사"),
        ("Δέλτα Ε.Π.Ε.", "delta", "Ε.Π.Ε."),
        ("شركة نور", "nwr", "شركة"),
    ],
)
def test_a_legal_form_in_another_script_leaves_the_key(name, key, form):
    assert read("organization_name", name) == [(name, key, "valid")]
    assert parts(name, type="Organization")["legalForm"] == form


@pytest.mark.parametrize(
    ("name", "family", "given"),
    [
        ("吉田 あすか", "吉田", "あすか"),
        ("吉田あすか", "吉田", "あすか"),
        ("佐々木健太", "佐々木", "健太"),
        ("吉田健", "吉田", "健"),
        ("ヨシダ アスカ", "ヨシダ", "アスカ"),
        ("李小龙", "李", "小龙"),
    ],
)
def test_an_east_asian_name_is_split_after_its_surname(name, family, given):
    assert parts(name) == {"name": name, "familyName": family, "givenName": given}


@pytest.mark.parametrize(
    ("text", "property_name", "family", "suffix"),
    [
        ("Dobbins Senior", "familyName", "Dobbins", "Sr"),
        ("DAVID DOBBINS JUNIOR", "name", "Dobbins", "Jr"),
        ("Dobbins Senior, David", "name", "Dobbins", "Sr"),
        ("Senior", "familyName", "Senior", None),
        ("Mrs Ann Senior", "name", "Senior", None),
    ],
)
def test_a_spelt_generation_is_a_suffix_unless_it_is_the_surname(text, property_name, family, suffix):
    found = parts(text, property_name)
    assert (found["familyName"], found.get("nameSuffix")) == (family, suffix)


@pytest.mark.parametrize(
    "text",
    ["Ann Lee 👩\u200d💻", "❤\ufe0fAnn Lee", '<a href="x"><b>Ann</b><br>Lee</a>', "\x1b[1;31mAnn Lee\x1b[0m"],
)
def test_emoji_tags_and_colour_codes_are_no_part_of_a_name(text):
    assert parts(text) == {"name": "Ann Lee", "givenName": "Ann", "familyName": "Lee"}


def test_an_emoji_alone_is_no_name_and_other_text_keeps_its_tags():
    assert parts("🙂") == {}
    assert read("text", "a <b> c")[0][0] == "a <b> c"
