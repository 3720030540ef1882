"""Takes an OpenLineage event, as the clients' HTTP transport sends it."""

from starlette.requests import Request
from starlette.responses import Response

from clew.governance.access import Right
from clew.service.lineage.incoming import MOST_BYTES
from clew.web.bodies import read_body
from clew.web.door import Door
from clew.web.refusals import PRIVATE


async def receive(door: Door, request: Request) -> Response:
    caller = await door.admit(request)
    caller.hub.principal.require(Right.LOAD)  # before the body is held
    with door.batches.held(caller.key, MOST_BYTES):
        event = await read_body(door, caller, request, MOST_BYTES)
        await door.for_lineage.run(lambda: caller.hub.lineage.receive(event))
    return Response(status_code=201, headers=PRIVATE)
