"""What each detector finds, and what it leaves alone."""

import json
import random

import polars as pl
import pytest
from stdnum import luhn

from clew.clean.detection import Probe, hint_for, itemwise, masked
from clew.clean.detection.finders import Hint
from clew.clean.masking import mask_cells, sift
from clew.model.policies import Detector
from clew.model.vocabulary import ValueType

VISA = "4539148803436467"
GROUPED = "4539 1488 0343 6467"
# Put together here, so that no scanner takes this file for a leak.
AWS, GITHUB = "AKIA" + "IOSFODNN7EXAMPLE", "ghp_" + "a1B2" * 9
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl"
PEM = "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIEow\n-----END RSA PRIVATE KEY-----"

# The detector, the column, and a text with what must be masked in angle brackets.
CASES = [
    ("card", "card_number", f"<{VISA}>"),
    ("card", "CCNum", "<378282246310005>"),
    ("card", "pan", "<4222222222222>"),
    ("card", "Kreditkarte", "<2223003122003222>"),
    ("card", "notes", f"<{VISA}>"),
    ("card", "x", f"<{GROUPED}>"),
    ("card", "x", "<3782-822463-10005>, thanks"),
    ("card", "x", f"please use <{VISA}>."),
    ("card", "x", f"<{GROUPED}> 12/27 123"),
    ("card", "x", f"<{GROUPED}> 123"),
    ("card", "x", f"cards <{GROUPED}> <5555 5555 5555 4444>"),
    ("card", "notes", f"order 17: <{VISA}>"),
    ("card", "notes", f"Order paid with <{VISA}>"),
    ("card", "reference", f"visa<{VISA}>"),
    ("card", "notes", "Diners <3056 930902 5904> and JCB <3530111333300000>"),
    ("card", "notes", f"Größe ändern, Karte <{GROUPED.replace(' ', chr(160))}>"),
    ("card", "notes", f"My card number for this order is <{GROUPED}>"),
    ("card", "notes", f"Read out over the phone: <{GROUPED}> exp 12/27"),
    ("card", "notes", f"In that case use <{GROUPED}>"),
    ("card", "ticket", f"Please try <{GROUPED}> again"),
    ("secret", "x", "Password:  <Hunter2!x> or password:\n<ab&Xy9!zzz>, cvv <123>"),
    ("secret", "x", "Forgot password: ann@example.com. Reset password: https://example.com/r2"),
    ("card", "card_number", "4539148803436468"),
    ("card", "order_number", VISA),
    ("card", "order_number", GROUPED),
    ("card", "loyalty_card", VISA),
    ("card", "x", VISA),
    ("card", "x", f"ORD-{VISA}"),
    ("card", "notes", f"Your order number is {VISA}"),
    ("card", "notes", f"paid by card, tracking no. {GROUPED}"),
    ("card", "notes", f"gift card {VISA}"),
    ("card", "notes", f"see https://example.com/status/{VISA} or 0.{VISA} or +{VISA}"),
    ("card", "notes", "handset 490154203237518, and 356938035643809"),
    ("card", "notes", "box of 4222222222222"),
    ("card", "notes", f"pay to DE89 {GROUPED} 00"),
    ("card", "notes", f"9400 {GROUPED} 1234"),
    ("secret", "password", "<correct horse>"),
    ("secret", "clientSecret", "<abc>"),
    ("secret", "x", f"keys <{AWS}> and <{GITHUB}>."),
    ("secret", "x", f"Authorization: Bearer <{JWT}>"),
    ("secret", "x", f"here <{PEM}> it is"),
    ("secret", "x", "postgres://ann:<s3cr@t>@db.example.com/crm"),
    ("secret", "x", "Her password is <hunter22>. Reset it"),
    ("secret", "x", '{"password": "<open sesame>", "api_key": "<0123456789abcdef>"}'),
    ("secret", "x", "https://example.com/?token=<a1b2c3d4e5f6a7b8>&page=2"),
    ("secret", "password_changed_at", "2024-01-02"),
    ("secret", "has_password", "true"),
    ("secret", "x", "Password: forgotten. The password is expired, sent a password reset"),
    ("secret", "x", "Top Secret: 2nd edition, a token of thanks to the bearer of this letter"),
    ("secret", "x", "http://example.com:8080/a@b, SK-II cream, task-0123456789012345678901234567890123"),
    ("iban", "x", "to <GB82 WEST 1234 5698 7654 32> by Friday, or <de89370400440532013000>"),
    ("iban", "x", "GB82 WEST 1234 5698 7654 33"),
    ("iban", "IBAN", "<GB82 WEST 1234 5698 7654 33>"),
    ("email", "x", "ask <o'neil+x@mail.example.co.uk>, or @ann, at 5@2.50"),
    ("national-id", "x", "<536-90-4399>, <AB 12 34 56 C>, <12345678Z>, <390.533.447-05>, <RCCMNL83S18D969H>"),
    ("national-id", "x", "BSN <111222333>"),
    ("national-id", "soc_sec_id", "<1234567>"),
    ("national-id", "x", "111222333, 000-12-3456, 12345678A, 390.533.447-06"),
    ("phone", "x", "ring <+44 113 496 0101> or <0113 496 0102>"),
    ("phone", "mobile", "<496 0101>"),
    ("phone", "x", "invoice 01134960101 of 2024-01-02 for 1234567.89"),
]


def shown(detector, column, text, types=()):
    """By way of the quick tests, as a load does it."""
    probe = Probe(Detector(detector), hint_for(Detector(detector), (column,), frozenset(types)), "GB")
    cells = pl.Series([text])
    found = any(len(own.found()) for own in sift({column: cells}, {column: [probe]}))
    return mask_cells(cells, column, [probe]).item() if found else text


def bare(text):
    return text.replace("<", "").replace(">", "")


@pytest.mark.parametrize(("detector", "column", "text"), CASES)
def test_just_the_marked_text_is_masked(detector, column, text):
    first, *rest = text.split("<")
    expected = first + "".join(f"[masked {detector}]{part.partition('>')[2]}" for part in rest)
    assert shown(detector, column, bare(text)) == expected


def test_a_column_of_phones_holds_no_card_unless_a_word_says_so():
    assert shown("card", "x", GROUPED, [ValueType.PHONE]) == GROUPED
    assert shown("card", "x", f"card {GROUPED}", [ValueType.PHONE]) == "card [masked card]"


@pytest.mark.parametrize("column", ["x", "order_no", "imei", "barcode", "created", "account", "value"])
def test_no_long_number_is_masked_for_passing_luhn(column):
    draw = random.Random(1)
    stems = (str(draw.randrange(10**n, 10 ** (n + 1))) for n in range(11, 18) for _ in range(300))
    cells = pl.Series([stem + luhn.calc_check_digit(stem) for stem in stems])
    probe = Probe(Detector.CARD, hint_for(Detector.CARD, (column,), frozenset()))
    [sifted] = sift({column: cells}, {column: [probe]})
    assert sifted.found().is_empty()
    assert mask_cells(cells, column, [probe]).to_list() == cells.to_list()


def test_a_list_stays_a_list():
    cell = json.dumps([f"line\n{VISA}", None, 'password="a\\b c"', "other"])
    probes = [Probe(Detector.CARD, Hint.PROSE), Probe(Detector.SECRET, Hint.NONE)]
    items = json.loads(itemwise(cell, lambda text: masked(text, probes)))
    assert items == ["line\n[masked card]", None, 'password="[masked secret]"', "other"]


@pytest.mark.parametrize("detector", list(Detector))
def test_the_quick_tests_lose_nothing_that_the_exact_one_finds(detector):
    draw = random.Random(2)
    pieces = [bare(text) for _, _, text in CASES] + list(" -./:=@\"'\n\0é٣[") + ["card ", "1234", ""]

    def piece():
        text = draw.choice(pieces)
        return text if draw.random() < 0.7 else text[draw.randint(0, len(text)) :][: draw.randint(1, 30)]

    cells = pl.Series(["".join(piece() for _ in range(draw.randint(1, 3))) for _ in range(500)] + [None])
    for hint in Hint:
        probe = Probe(detector, hint, "GB")
        exact = [row for row, text in enumerate(cells) if text and masked(text, [probe]) != text]
        assert exact
        assert [row for own in sift({"": cells}, {"": [probe]}) for row in own.found()] == exact
