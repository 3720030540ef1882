"""The contract of a search store. With TEST_SEARCH_URL set, it runs on that server alone."""

import pytest

from clew.model.errors import InputError
from clew.model.visibility import EVERYTHING
from tests.stores.batches import Log, entity, gone
from tests.stores.searching import ENGINES, found, opened

RIVALS = [(0, "familyName", "Maidenname", "valid", False), (0, "email", "gibberish", "invalid", False)]


@pytest.fixture(scope="module", params=ENGINES)
def search_engine(request):
    return request.param


@pytest.fixture
def store(search_engine, request):
    with opened(search_engine, request) as store:
        yield store


@pytest.fixture
def log(store):
    return Log([store])


@pytest.fixture(scope="module")
def directory(search_engine, request):
    with opened(search_engine, request) as store:
        log = Log([store])
        log.add(
            entity(
                "john",
                "John Smith",
                email="j.smith@example.com",
                phone="+17075547714",
                birthDate="1954-08-12",
            ),
            entity(
                "jose", "José Müller", email="smith@example.com", phone="+442079460958", postcode="LS1 4AP"
            ),
            entity(
                "ivan", "Иван Петров", nationalId="AB-123456-C", phone="+33142685300 ext. 12", rows=RIVALS
            ),
            entity("sean", "Sean O’Brien-Katz", city="Leeds", url="https://www.katz.example/about"),
            entity("firm", "Not Near Or Ltd", type="Organization", city="Leeds"),
        )
        yield log


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, "john") for text in ["jon smyth", "SMITH, John", "jhon simth", "joh smi", "1954-08-12"]),
        *((text, "john") for text in ["J.Smith@Example.com", "j.smith@exa"]),
        *((text, "john") for text in ["(707) 554-7714", "+1 707 554 7714", "554-7714", "john 707.554.7714"]),
        *((text, "jose") for text in ["jose muller", "Mueller", "smith@example.com", "ls14ap", "LS1 4AP"]),
        *((text, "jose") for text in ["020 7946 0958", "+44 (0)20 7946 0958", "0044 20 7946 0958"]),
        *((text, "ivan") for text in ["ivan petrov", "Петров", "ab123456c", "AB 123456 C", "maidenname"]),
        ("01 42 68 53 00", "ivan"),
        *((text, "sean") for text in ["o'brien", "obrien", "O Brien", "katz leeds", "http://katz.example"]),
    ],
)
def test_an_entity_is_found_as_people_type_it(directory, text, expected):
    assert found(directory, text) == [expected]


@pytest.mark.parametrize("text", ["", " ", "gibberish", "john petrov", "7075547715", '"', "*", "^", "\x00"])
def test_nothing_is_found_without_every_word(directory, text):
    assert found(directory, text) == []


@pytest.mark.parametrize("text", ["NOT", "NEAR(ltd or)", '"not" OR', "ltd:*", "-near"])
def test_the_engines_syntax_is_only_text(directory, text):
    assert found(directory, text) == ["firm"]


def test_a_type_narrows_the_search(directory):
    assert found(directory, "leeds", "Organization") == ["firm"]


@pytest.mark.parametrize("text", ["a" * 1001, "a " * 51])
def test_an_overlong_text_is_refused(directory, text):
    with pytest.raises(InputError, match="at most"):
        found(directory, text)


def test_closer_words_then_names_then_shorter_names_come_first(log):
    log.add(
        entity("a", "Markus"),
        entity("b", "Mary"),
        entity("c", "Ann", city="Mark"),
        entity("d", "Mark Lee"),
        entity("e", "Mark"),
    )
    assert found(log, "mark") == ["e", "d", "c", "b", "a"]


def test_a_rank_does_not_depend_on_other_entities(log, store):
    log.add(entity("a", "John Smith"))
    with store.reading(1) as reader:
        [alone] = reader.search("jon smith", None, EVERYTHING).best(1)
    log.add(*(entity(f"x{n}", "Don Smith") for n in range(30)))
    with store.reading(2) as reader:
        assert reader.search("jon smith", None, EVERYTHING).best(1) == [alone]


def test_pages_cover_every_match_once_and_count_them_all(log, store):
    log.add(*(entity(f"e{n:03}", ["Smith", "Smyth", "Al Smith"][n % 3]) for n in range(250)))
    seen, after = [], None
    with store.reading(1) as reader:
        hits = reader.search("smith", None, EVERYTHING)
        while page := hits.best(100, after):
            seen, after = seen + [hit.id for hit in page], page[-1]
        assert [id for _, id in sorted(zip(hits.ranks, hits.ids(), strict=True))] == seen
    assert sorted(seen) == [f"e{n:03}" for n in range(250)]


def test_only_the_current_version_is_found(log):
    log.add(entity("a", "Quentin"), entity("b", "Quentin"))
    log.add(entity("a", "Rosalind Lee"), gone("b"))
    assert (found(log, "quentin"), found(log, "rosalynd")) == ([], ["a"])
    log.add(entity("b", "Quentin"), entity("a", "Rosalind Day"))
    assert (found(log, "quentin"), found(log, "lee")) == (["b"], [])


def test_a_rival_name_and_no_name_come_after_the_name_that_is_shown(log):
    rival = [(0, "givenName", "Mark", "valid", False)]
    log.add(entity("a", rows=rival), entity("b", "Bo", rows=rival), entity("c", "Mark Lee"))
    assert found(log, "mark") == ["c", "b", "a"]


def test_a_whole_number_finds_one_that_was_stored_without_its_area_code(log):
    log.add(
        entity("a", phone="7946 0958"), entity("b", phone="020 7946 0958"), entity("c", phone="+442079460958")
    )
    assert found(log, "+44 20 7946 0958") == ["c", "a", "b"]


def test_an_entity_keeps_its_rank_and_counts_once_however_often_it_changes(log, store):
    log.add(entity("a", "Ann Lee"), entity("b", "Ann Day"))
    pages = []
    for number in range(8):  # enough for replaced versions to be swept out, more than once
        log.add(entity("a", "Ann Lee", postcode=f"{number}0000"))
        with store.reading(log.head) as reader:
            pages.append(reader.search("ann", "Person", EVERYTHING).best(5))
        assert [n for n in range(8) if found(log, f"{n}0000")] == [number]
    assert len(pages[0]) == 2
    assert pages == [pages[0]] * 8


def test_a_line_break_in_a_value_lends_no_words_to_another_entity(log):
    log.add(
        entity("a", "Ann\nLee", city="Great\r\nMalvern", phone="0"),
        entity("b", "Zoë", city="York", phone="123456"),
    )
    assert [found(log, text) for text in ("lee malvern", "zoe york 123456")] == [["a"], ["b"]]


def test_versions_can_outnumber_the_bits_that_a_posting_has_for_them(stores, monkeypatch):
    log = Log([stores.search])
    monkeypatch.setattr("clew.stores.search.embedded.VERSIONS", 4)
    log.add(*(entity(f"x{n}") for n in range(30)))
    for number in range(11):
        log.add(entity("a", "Ann Lee", postcode=f"{number + 10}000"))
        assert [n for n in range(11) if found(log, f"{n + 10}000")] == [number]
