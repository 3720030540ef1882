import pytest

from clew.model.mapping import Mixed
from clew.model.vocabulary import Vocabulary
from tests.ingest.inference.tables import declared, infer, infer_all, people, source, target


@pytest.mark.parametrize(
    ("name", "table", "expected"),
    [
        ("export", "name,email\nAnna Smith,a@example.com", "Person"),
        ("export", "name,phone\nOluwaseun Adeyemi,0113 496 0000\nThanh Truong,0113 496 0001", "Person"),
        ("export", "name,city\nAcme Ltd,Leeds\nBorealis GmbH,Bonn", "Organization"),
        ("export", "name,city\nAnn\xa0Lee,Leeds\nBo\xa0Chan,York", "Person"),
        ("export", "name,occupation\nOluwaseun Adeyemi,Baker\n山田太郎,Nurse", "Person"),
        ("export", "Firma,PLZ\nBorealis,53111", "Organization"),
        ("export", "CompanyName,ContactName,Phone\nBorealis,Anna Smith,0113 496 0000", "Organization"),
        ("accounts", "account_id,account_name,industry\n1,Borealis,Energy", "Organization"),
        ("export", "name,lat,lon\nMalham Cove,54.0714,-2.1586", "Place"),
        ("export", "title,brand,price\nDesk lamp,Borealis,12.50", "Product"),
        ("export", "title,authors,year\nOn threads,Anna Smith,1999", "Document"),
        ("export", "order_id,first_name,last_name,email\n1,Anna,Smith,a@example.com", "Transaction"),
        ("invoices", "id,customer,total\n1,Acme Ltd,12.50", "Transaction"),
        ("export", "Rechnungsnummer,Kunde,Betrag\nR-1,Acme GmbH,12", "Transaction"),
        ("export", "ticket_no,subject,requester_email\n1,Broken lamp,a@example.com", "Transaction"),
        ("accounts", "account_no,holder_name,balance\n1,Anna Smith,12.50", "Transaction"),
        ("export", "id,name,amount,date\n1,Anna Smith,12.50,2020-01-02", "Transaction"),
        ("export", "customer_id,name,last_order_id\n1,Anna Smith,7", "Person"),
        (
            "export",
            "id,first_name,last_name,email,balance,date\n1,Anna,Smith,a@example.com,5,2020-01-02",
            "Person",
        ),
        ("billing", "account_no,first_name,last_name,balance\n1,Anna,Smith,12.50", "Person"),
        ("shop", "id,name,email\n1,Xiomara Quell,x@example.com", "Person"),
        ("export", "Account Name,Phone\nBorealis,0113 496 0000", "Organization"),
        ("export", "sensor,reading\nk7,12.5\nk8,13.5", "Thing"),
    ],
)
def test_the_type_follows_from_the_columns(name, table, expected):
    mapping = infer(table, name)

    assert (mapping.type, mapping.mixed) == (expected, None)


def test_a_transaction_does_not_take_the_name_of_its_customer():
    mapping = infer("order_id,name,email,order_date,total\n1,Anna Smith,a@example.com,2020-01-02,12.50")

    assert declared(mapping) == {"order_date": "date", "total": "amount"}


def test_contacts_with_a_company_are_people_with_an_employer():
    mapping = infer("Company,Name,Title\nAcme Ltd,Anna Smith,Buyer\nBorealis,James Brown,Chemist")

    assert (mapping.type, mapping.mixed) == ("Person", None)
    assert declared(mapping) == {"Company": "employer", "Name": "name", "Title": "occupation"}


def test_a_column_can_state_each_rows_type():
    mapping = infer("kind,name,dob\nIndividual,Anna Smith,1980-01-02\nCompany,Borealis,")

    assert mapping.mixed == Mixed(column="kind", values={"company": "Organization", "individual": "Person"})
    assert (target(mapping, "name").only, target(mapping, "dob").only) == (None, "Person")


def test_a_company_keeps_its_name_beside_a_column_of_employers():
    mapping = infer("kind,name,company\nPerson,Anna Smith,Acme Ltd\nCompany,Borealis,")

    assert (target(mapping, "name").property, target(mapping, "name").only) == ("name", None)


def test_rows_with_a_company_and_no_person_are_companies():
    mapping = infer("first_name,last_name,company\nAnna,Smith,\n,,Acme Ltd\nJames,Brown,Borealis")

    assert mapping.mixed == Mixed()
    uses = {(t.only, t.property) for t in mapping.columns["company"]}
    assert uses == {("Person", "employer"), ("Organization", "name")}


def test_one_column_can_name_both_people_and_companies():
    assert infer("name\nAnna Smith\nAcme Ltd\nJames Brown\nBorealis GmbH").mixed == Mixed()


def test_a_doubtful_source_takes_the_type_of_one_with_the_same_names():
    mappings = infer_all(source("a", "company\nBorealis\nZenith"), source("b", "name\nBOREALIS\nQuoll"))

    assert mappings["b"].type == "Organization"


def test_the_users_types_and_properties_are_found_by_name():
    extension = """
    types:
      Vehicle: {properties: {vin: {type: code}, numberPlate: {type: code}, model: {type: text}}}
      Person: {properties: {shoeSize: {type: number}}}
    """
    vocabulary = Vocabulary.core(Vocabulary.from_yaml(extension, "test"))

    fleet = infer("vehicle_id,VIN,Number Plate,model\n1,WX123,AB12 CDE,Polo", vocabulary=vocabulary)
    staff = infer("name,shoe_size\nAnna Smith,38", vocabulary=vocabulary)

    assert (fleet.type, fleet.id) == ("Vehicle", "vehicle_id")
    assert declared(fleet) == {"VIN": "vin", "Number Plate": "numberPlate", "model": "model"}
    assert declared(staff) == {"name": "name", "shoe_size": "shoeSize"}


def test_the_users_type_and_id_are_obeyed():
    mapping = infer("id,name,email\n1,Anna Smith,a@example.com", type="organization", id="email")

    assert (mapping.type, mapping.id) == ("Organization", "email")
    assert declared(mapping) == {"name": "name", "email": "email"}


@pytest.mark.parametrize(
    ("name", "table", "expected"),
    [
        ("crm", "ID,name\n1,Anna Smith", "ID"),
        ("crm", "name,crm_id\nAnna Smith,1", "crm_id"),
        ("export", "Kundennummer,Name\n0033,Anna Smith", "Kundennummer"),
        ("export", "KUNNR,NAME1\n0033,Acme GmbH", "KUNNR"),
        ("export", "Unnamed: 0,customer_id,name\n0,c7,Anna Smith\n1,c9,James Brown", "customer_id"),
        ("export", "index,name\n0,Anna Smith\n1,James Brown", None),
        ("export", "sku,name,price\nL-1,Lamp,3\nL-2,Desk,4", "sku"),
        ("export", "email,name\na@example.com,Anna Smith\nb@example.com,James Brown", None),
        ("export", "email_id,name\na@example.com,Anna Smith\nb@example.com,James Brown", None),
        ("export", "name,manager_id,company_id\nAnna Smith,1,4\nJames Brown,2,5", None),
        ("export", "household_id,name\n1,Anna Smith\n2,James Brown", None),
        ("export", "national_id,name\n123,Anna Smith\n456,James Brown", None),
        ("export", "id,name\n1,Anna Smith\n1,James Brown\n2,Maria Rossi\n2,Peter Weber", None),
        ("export", "id,name\n1,Anna Smith\n1,Anna Smith", "id"),
        ("export", "No.,name\n1,Anna Smith\n2,James Brown", None),
        ("orders", "customer_id,total\n1,5\n2,6", None),
        ("orders", "customer_id,order_no,total\n1,7,5\n2,8,6", "order_no"),
        ("order_lines", "order_id,product_id,amount\n1,7,5\n2,8,6", None),
        ("payments", "invoice_id,amount\n1,5\n2,6", None),
        ("payments", "invoice_id,payment_id,amount\n1,3,5\n2,4,6", "payment_id"),
    ],
)
def test_the_id_is_the_rows_own_or_none(name, table, expected):
    assert infer(table, name).id == expected


@pytest.mark.parametrize(("header", "expected"), [("id", "id"), ("xq", None)])
def test_only_a_clear_header_excuses_a_few_blank_or_repeated_ids(header, expected):
    ids = ["", "k1", *(f"k{n}" for n in range(1, 59))]

    assert infer({header: ids, **people()}).id == expected


def test_a_first_column_of_distinct_codes_is_the_id_without_a_header():
    assert infer({"column_1": [f"k{n}" for n in range(60)], **people()}).id == "column_1"


@pytest.mark.parametrize("lookup", ["employer_id", "country_id", "address_id", "category_id"])
@pytest.mark.parametrize("rows", [2, 60])
def test_the_id_of_something_that_a_row_refers_to_is_not_its_own(lookup, rows):
    table = {lookup: [f"K{n}" for n in range(rows)], **people(rows)}

    assert infer(table).id is None
    assert infer(table | {"employee_no": range(100, 100 + rows)}).id == "employee_no"


def test_a_list_of_addresses_has_their_ids():
    assert infer("address_id,street,city\nA1,1 High St,Leeds\nA2,2 Low St,York").id == "address_id"


@pytest.mark.parametrize("header", ["N° client", "Nº cliente", "N.º cliente", "№ клиента"])
def test_a_number_sign_announces_an_id(header):
    assert infer({header: ["C1", "C2"], **people(2)}).id == header


@pytest.mark.parametrize("header", ["Full Name", "Name"])
def test_a_company_is_not_named_after_its_contact(header):
    mapping = infer(f"Company ID,Company Name,{header}\nK1,Acme Ltd,Anna Smith\nK2,Borealis,James Brown")

    assert (mapping.type, declared(mapping)) == ("Organization", {"Company Name": "name"})


def test_an_invoice_with_two_lines_loses_neither_to_its_number():
    table = {"Invoice No": ["I1", "I1", "I2", "I3", "I4"], "Item": ["Nails", "Rope", "Oil", "Tar", "Wax"]}

    assert infer(table, "invoices").id is None


def test_two_contacts_of_one_customer_do_not_share_its_id():
    assert infer({"customer_id": [*range(59), 3], **people()}, "contacts").id is None


def test_a_persons_id_may_follow_that_of_a_store():
    assert infer({"Store ID": [1, 2], "Customer ID": ["C1", "C2"], **people(2)}).id == "Customer ID"
