"""POST /clues."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

from clew.service.clues import MOST_BYTES
from tests.web.serving import failure

FRESH = (
    'query ($at: Int!, $id: String) @atLeast(offset: $at) { entity(source: "crm", sourceId: $id) { name } }'
)


def clue(last):
    return json.dumps(
        {"source": "crm", "id": last, "values": {"id": last, "first_name": "Ann", "last_name": last}}
    )


def test_a_batch_gives_an_offset_at_which_it_can_be_read(server, client, hub):
    with server.client(hub.tokens.create("feed", "ingest")) as feed:
        receipt = feed.post("/clues", content=f"{clue('Okafor')}\nnot JSON\n").json()
    assert (receipt["accepted"], [line["line"] for line in receipt["quarantine"]]) == (1, [2])
    read = client.post(
        "/graphql", json={"query": FRESH, "variables": {"at": receipt["offset"], "id": "Okafor"}}
    )
    assert read.json()["data"] == {"entity": {"name": "Ann Okafor"}}


def test_a_key_loads_a_batch_once_and_fits_no_other(client, hub):
    def send(last):
        return client.post("/clues", content=clue(last), headers={"Idempotency-Key": "batch-1"})

    with ThreadPoolExecutor(4) as pool:
        receipts = [response.json() for response in pool.map(send, ["Lindqvist"] * 4)]
    assert [(receipt["offset"], receipt["accepted"]) for receipt in receipts] == [
        (receipts[0]["offset"], 1)
    ] * 4
    assert failure(send("Halloran")) == (409, "CONFLICT")


def test_a_refused_batch_loads_nothing(server, client, hub, token):
    before = hub.offset()
    with server.client(hub.tokens.create("reader", "reader", "support")) as reader:
        assert failure(reader.post("/clues", content=clue("Halloran"))) == (403, "FORBIDDEN")
    long_key = {"Idempotency-Key": "k" * 1000}
    assert failure(client.post("/clues", content=clue("Halloran"), headers=long_key)) == (400, "BAD_REQUEST")
    head = f"POST /clues HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: "
    for size, status in ((1000, b""), (MOST_BYTES + 1, b"413")):
        with socket.create_connection(("127.0.0.1", client.base_url.port), 60) as connection:
            connection.sendall(f"{head}{size}\r\n\r\n{clue('Halloran')}\n".encode())
            if not status:
                connection.shutdown(socket.SHUT_WR)
            assert connection.recv(100)[9:12] == status
    assert client.post("/clues", content=clue("Vandermolen")).json()["offset"] == before + 1
