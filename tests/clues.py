"""Short ways to write clues and send them."""

import json

ANN = {"name": "Annabel Okonkwo", "email": "annabel.okonkwo@example.com"}


def clue(id="17", source="crm", values=ANN, **said):
    """Keys in lower case that a clue does not have are further values."""
    own = {key: said.pop(key) for key in list(said) if key in ("position", "type") or not key.islower()}
    return {"source": source, "id": id, "values": values | said, **own}


def delete(id="17", source="crm", **said):
    return {"source": source, "id": id, "deleted": True, **said}


def body(*lines):
    return "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines).encode()


def send(hub, *lines, key=None):
    return hub.send_clues(body(*lines), key=key)
