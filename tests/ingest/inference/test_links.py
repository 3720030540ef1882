from dataclasses import replace

from clew.model.mapping import Edge, Proposals
from tests.ingest.inference.tables import infer, infer_all, people, source

CODES = [f"c{n * 7919 % 100003}x" for n in range(1, 61)]
CUSTOMERS = source("customers", {"id": range(1, 61), **people()})
ORDERS = source(
    "orders", {"id": range(1, 91), "customer_id": [1 + n % 40 for n in range(90)], "qty": range(90)}
)
PLACED_BY = Edge(type="belongsTo", column="customer_id", to="customers")


def held(one):
    return replace(one, mapping=infer_all(one)[one.name])


def test_a_foreign_key_that_names_its_source_is_an_edge():
    orders = infer_all(CUSTOMERS, ORDERS)["orders"]

    assert (orders.edges, orders.identifiers, orders.proposed) == ((PLACED_BY,), {}, Proposals())


def test_the_order_of_loading_does_not_matter():
    together = infer_all(CUSTOMERS, ORDERS)

    assert infer_all(CUSTOMERS, present=[held(ORDERS)]) == together
    assert infer_all(ORDERS, present=[held(CUSTOMERS)]) == {"orders": together["orders"]}


def test_an_edge_that_the_user_removed_stays_removed():
    assert infer_all(held(ORDERS), present=[held(CUSTOMERS)])["orders"].edges == ()


def test_a_key_can_point_within_its_own_source():
    mapping = infer({"id": range(1, 61), "manager_id": [1 + n // 9 for n in range(60)], **people()}, "staff")

    assert mapping.edges == (Edge(type="reportsTo", column="manager_id", to="staff"),)


def test_overlap_without_a_telling_header_is_only_proposed():
    crm = source("crm", {"id": CODES, **people()})
    orders = infer_all(crm, source("orders", {"id": range(60), "xq": CODES[:30] * 2}))["orders"]

    assert (orders.edges, orders.proposed.edges) == ((), (Edge(type="belongsTo", column="xq", to="crm"),))


def test_a_column_of_another_sources_ids_for_the_same_people_is_an_identifier():
    crm = source("crm", {"id": range(60), **people()})
    shop = source("shop", {"id": CODES[:40], "crm_id": range(20, 60), **people(40, start=20)})

    mappings = infer_all(crm, shop)

    assert (mappings["crm"].identifiers, mappings["shop"].identifiers) == (
        {"crmId": "id"},
        {"crmId": "crm_id"},
    )


def test_two_sources_that_both_count_from_one_share_nothing():
    a = source("a", {"customer_id": range(60), **people()})
    b = source("b", {"customer_id": range(60), **people(start=500)})

    for mapping in infer_all(a, b).values():
        assert (mapping.identifiers, mapping.edges, mapping.proposed) == ({}, (), Proposals())


def test_one_customer_number_in_two_sources_is_an_identifier_if_the_rows_agree():
    a = source("a", {"customer_id": range(60), **people()})
    b = source("b", {"CustomerID": range(30, 90), **people(start=30)})

    mappings = infer_all(a, b)

    assert [mappings[name].identifiers for name in "ab"] == [
        {"customerId": "customer_id"},
        {"customerId": "CustomerID"},
    ]


def test_a_shared_code_is_proposed_as_an_identifier():
    a, b = (source(name, {**people(), "loyalty_card": CODES}) for name in "ab")

    for mapping in infer_all(a, b).values():
        assert (mapping.identifiers, mapping.proposed.identifiers) == ({}, {"loyaltyCard": "loyalty_card"})


def test_two_unrelated_numberings_never_share_an_identifiers_name():
    starts = {"a": 0, "b": 0, "c": 500, "d": 500}

    mappings = infer_all(
        *(source(n, {"customer_id": range(60), **people(start=s)}) for n, s in starts.items())
    )

    a, b, c, d = (mappings[name].identifiers for name in "abcd")
    assert (a, c) == (b, d)
    assert len(a) == len(c) == 1
    assert a != c


def test_an_edge_needs_only_some_of_its_records_to_have_arrived():
    assert infer_all(source("customers", {"id": [1], **people(1)}), ORDERS)["orders"].edges == (PLACED_BY,)


def test_small_numbers_are_no_edge_just_because_ids_count_through_them():
    staff = source("staff", {"id": range(1, 61), "department_id": [1, 2, 3] * 20, **people()})

    assert infer_all(staff, CUSTOMERS)["staff"].edges == ()
