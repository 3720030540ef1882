import re

import polars as pl
import pytest

from clew.clean import with_computed
from tests.ingest.inference.tables import declared, infer, infer_all, people, source, target

PROPERTIES = ["givenName", "familyName", "birthDate", "email", "phone", "street", "city", "postcode"]


@pytest.mark.parametrize(
    "headers",
    [
        "First Name,Last Name,Date of Birth,E-mail Address,Mobile No.,Address Line 1,Town/City,ZIP Code",
        "cust_fname,cust_lname,cust_dob,cust_email,cust_tel,cust_addr1,cust_city,cust_zip",
        "zq_first,zq_last,zq_born,zq_mail,zq_phone,zq_street,zq_city,zq_postcode",
        "CUSTFIRSTNAME,CUSTLASTNAME,BIRTHDATE,EMAILADDR,HOMEPHONE,STREETADDRESS,CITYNAME,POSTALCODE",
        "name.given,name.family,dateOfBirth,contact.email,contact.phone,billing.address.street,"
        "billing.address.city,billing.address.postalCode",
        "Vorname,Name,Geburtsdatum,E-Mail,Telefonnummer,Straße,Ort,PLZ",
        "VORNA,NACHN,GBDAT,SMTP_ADDR,TELF1,STRAS,ORT01,PSTLZ",
        "Prénom,Nom,Date de naissance,Courriel,Téléphone,Adresse,Ville,Code postal",
        "Nombre,Apellidos,Fecha de nacimiento,Correo electrónico,Teléfono,Dirección,Ciudad,CP",
        "Nome,Sobrenome,Data de nascimento,E-mail,Celular,Endereço,Cidade,CEP",
        "Nome,Cognome,Data di nascita,Email,Cellulare,Indirizzo,Città,CAP",
        "Voornaam,Achternaam,Geboortedatum,E-mailadres,Telefoonnummer,Straat,Woonplaats,Postcode",
        "Imię,Nazwisko,Data urodzenia,E-mail,Numer telefonu,Ulica,Miejscowość,Kod pocztowy",
        "Förnamn,Efternamn,Födelsedatum,E-post,Telefon,Gatuadress,Postort,Postnummer",
        "Имя,Фамилия,Дата рождения,Электронная почта,Телефон,Улица,Город,Индекс",
        "名,姓,出生日期,电子邮箱,手机号码,地址,城市,邮编",
        "名,姓,生年月日,メール,電話番号,住所,市区町村,郵便番号",
    ],
)
@pytest.mark.parametrize("rows", [0, 2, 60])
def test_headers_are_read_in_many_languages_and_styles(headers, rows):
    expected = dict(zip(headers.split(","), PROPERTIES, strict=True))
    known = people(rows)

    mapping = infer({header: known[name] for header, name in expected.items()})

    assert (mapping.type, mapping.id, declared(mapping)) == ("Person", None, expected)


@pytest.mark.parametrize("pattern", ["column_{}", "XQ{}Z"])
def test_values_speak_where_headers_do_not(pattern):
    known = people()
    expected = {pattern.format(n): name for n, name in enumerate(reversed(known), 1)}

    assert declared(infer({header: known[name] for header, name in expected.items()})) == expected


def test_values_outrank_headers_that_lie():
    known = people()
    swapped = {"first_name": "givenName", "last_name": "familyName", "email": "phone", "phone": "email"}
    table = {header: known[name] for header, name in swapped.items()} | {"website": ["yes", "no"] * 30}

    assert declared(infer(table)) == swapped


def test_a_few_bad_values_do_not_unseat_a_header():
    assert declared(infer("name,email,phone\nAnna Smith,none given,ask"))["email"] == "email"


def test_other_parties_and_facts_about_values_are_not_the_entitys_own():
    own, other = people(), people(start=100)
    mapping = infer(
        {
            "first_name": own["givenName"],
            "last_name": own["familyName"],
            "spouse_email": other["email"],
            "Emergency Contact Phone": other["phone"],
            "mother_last_name": other["familyName"],
            "company_city": other["city"],
            "phone_type": ["home", "mobile"] * 30,
            "passport_country": own["country"],
            "hire_date": other["birthDate"],
            "email_verified": ["true", "false"] * 30,
        }
    )

    assert declared(mapping) == {"first_name": "givenName", "last_name": "familyName"}


def test_a_party_is_the_entity_in_a_source_named_after_it():
    mapping = infer("director_name,director_dob\nAnna Smith,1970-01-02", "directors")

    assert declared(mapping) == {"director_name": "name", "director_dob": "birthDate"}


def test_lists_are_judged_by_their_items():
    table = {
        "name": ["Anna Smith", "James Brown"],
        "phones[].number": ['["+44 7400 123456", null]', "[]"],
        "phones[].type": ['["home", "work"]', "[]"],
        "tags[]": ["[not a list", "plain"],
    }

    assert declared(infer(table)) == {"name": "name", "phones[].number": "phone"}


def test_values_split_over_columns_are_joined():
    rows = source(
        "export",
        """name,birth_day,birth_month,birth_year,Straße,Hausnr,lat,lng
           Anna Smith,7,3,1980,Hauptstraße,5a,"52,5200","13,4050"
           James Brown,,,1975,Ringweg,,,""",
    )
    mapping = infer_all(rows)["export"]

    joined = with_computed(rows.rows, mapping.computed).select("birthDate", "street", "coordinates")
    assert joined.rows() == [("1980-03-07", "Hauptstraße 5a", "52.5200, 13.4050"), ("1975", "Ringweg", None)]
    assert set(declared(mapping)) == {"name", "birthDate", "street", "coordinates"}
    assert mapping.columns["Hausnr"] == ()


def test_two_surnames_make_one_and_a_number_after_a_street_is_the_houses():
    rows = source("export", "nombre,apellido1,apellido2,calle,número\nAna,García,López,Calle Mayor,5")
    mapping = infer_all(rows)["export"]

    joined = with_computed(rows.rows, mapping.computed).select("familyName", "street")
    assert joined.rows() == [("García López", "Calle Mayor 5")]


@pytest.mark.parametrize(
    ("dates", "order"),
    [
        (["03/04/1980", "25/04/1980"], "day-first"),
        (["03/04/1980", "04/25/1980"], "month-first"),
        (["03/04/1980", "05/06/1980"], "ambiguous"),
    ],
)
def test_the_order_of_dates_comes_from_the_whole_column(dates, order):
    table = {"name": [f"Anna Smith{n}" for n in range(3001)], "dob": [dates[0]] * 3000 + [dates[1]]}

    assert target(infer(table), "dob").order == order


@pytest.mark.parametrize(
    ("prices", "mark"), [(["1.299,00", "5,5"], ","), (["1,299.00"], "."), (["12"], None)]
)
def test_the_decimal_mark_is_recorded(prices, mark):
    assert target(infer({"name": ["Lamp"] * len(prices), "price": prices}), "price").decimal == mark


def test_separators_and_the_time_of_change_are_recorded():
    mapping = infer(
        """name,email,phone,last_modified
           Anna Smith,a@example.com; b@example.com,030/1234567,2024-01-02 10:00:00"""
    )

    assert (target(mapping, "email").separator, target(mapping, "phone").separator) == (";", None)
    assert mapping.updated == "last_modified"


@pytest.mark.parametrize(
    ("table", "region"),
    [
        ("phone,country\n030 1234567,Germany\n089 7654321,DE", "DE"),
        ("phone,postcode\n01134960017,LS2 7DJ", "GB"),
        ("phone\n(312) 555-0147\n773-555-0199", "US"),
        ("phone\n+33 1 23 45 67 89\n0612345678", "FR"),
        ("phone,postcode\n0612345678,75001", None),
        ("phone\n+33 1 23 45 67 89\n+49 30 1234567\n0612345678", None),
    ],
)
def test_the_region_needs_evidence(table, region):
    assert infer(table).region == region


def test_a_source_borrows_the_region_of_the_others_if_its_numbers_fit():
    mappings = infer_all(
        source("a", "phone\n3125550147"),
        source("b", "phone\n(312) 555-0147"),
        source("c", "phone\n0301234567890"),
    )

    assert [mappings[name].region for name in "abc"] == ["US", "US", None]


def test_a_rarely_filled_column_is_still_recognised():
    known = people(5000)
    sparse = pl.Series(known["email"]).scatter(range(3, 5000), "")

    assert declared(infer({"name": known["familyName"], "x7": sparse}))["x7"] == "email"


def test_the_details_of_anyone_else_who_is_named_are_not_the_persons_own():
    mapping = infer(
        "Full Name,Sponsor Name,Sponsor Phone,Sponsor Email\nAnna Smith,Al Brown,07700 900123,a@example.com"
    )

    assert declared(mapping) == {"Full Name": "name"}


def test_a_product_with_only_a_description_is_named_by_it():
    assert declared(infer("Description,Price\nClaw hammer,12.50"))["Description"] == "name"


@pytest.mark.parametrize(("ending", "region"), [("de", "DE"), ("com", None), ("io", None)])
def test_the_country_of_most_email_addresses_is_a_last_clue_to_the_region(ending, region):
    table = f"name,phone,email\nAnna Weber,0351 4951234,a@example.{ending}"

    assert infer(table).region == region


def test_a_spouse_with_most_of_the_columns_is_still_someone_else():
    mapping = infer(
        "Name,Spouse Name,Spouse Phone,Spouse Email\nAnna Smith,James Brown,07700 900123,j@example.com"
    )

    assert declared(mapping) == {"Name": "name"}


def test_the_separator_of_an_address_book_splits_emails():
    mapping = infer("name,email\nAnna Smith,a@example.com ::: a@example.org")

    assert target(mapping, "email").separator == ":::"


def cryptic(*columns):
    return infer({f"c{place}": cells for place, cells in enumerate(columns, 1)})


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_a_birth_date_in_three_cryptic_columns_is_joined(order):
    known = people()
    parts = [[born.split("-")[part] for born in known["birthDate"]] for part in order]
    mapping = cryptic(known["givenName"], known["familyName"], *parts)
    read = re.findall(r'"c(\d)"', mapping.computed["birthDate"])
    assert [order[int(place) - 3] for place in read] == [0, 1, 2]


def test_bare_digits_after_a_cryptic_street_are_a_phone_number():
    known = people()
    mapping = cryptic(known["familyName"], known["street"], [3125550100 + 37 * n for n in range(60)])
    assert declared(mapping)["c3"] == "phone"


def test_papers_are_known_without_headers():
    known = people()
    titles = [f"Notes on lattice {n} and its duals" for n in range(60)]
    authors = [
        f"{given} Ames, Peter {family}" for given, family in zip(*list(known.values())[:2], strict=True)
    ]
    papers = cryptic(titles, authors, [1990 + n % 20 for n in range(60)])
    assert (papers.type, declared(papers)) == ("Document", {"c1": "name", "c2": "authors", "c3": "published"})


def test_a_products_colour_and_size_are_known_in_other_languages():
    mapping = infer("Bezeichnung,Farbe,Größe,Preis\nJacke,rot,38,9.99\nJacke,blau,40,9.99")
    kept = [(target(mapping, c).property, target(mapping, c).kept) for c in ("Farbe", "Größe")]
    assert kept == [("colour", "category"), ("size", "category")]


@pytest.mark.parametrize("header", ["customer", "c1"])
@pytest.mark.parametrize("mark", [", ", "\n"])
def test_a_name_and_an_address_in_one_cell_are_split(header, mark):
    known = people()
    parts = zip(known["givenName"], known["familyName"], known["street"], known["postcode"], strict=True)
    table = {header: [f"{given} {family}{mark}{street}, {code}" for given, family, street, code in parts]}
    mapping = infer(table)
    rows = with_computed(source("export", table).rows, mapping.computed)
    assert (mapping.type, declared(mapping)) == ("Person", {"name": "name", "address": "address"})
    assert rows.select("name", "address").row(0) == ("Anna Smith", "1 Smith Road, LS1 0AB")
