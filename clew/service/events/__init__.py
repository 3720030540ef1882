"""Events: what each entry of the change log means to one caller with one filter."""

from clew.service.events.changes import Kind
from clew.service.events.pages import Page, poll, read_page
from clew.service.events.positions import START, Position
from clew.service.events.selection import Event, Selection

__all__ = ["START", "Event", "Kind", "Page", "Position", "Selection", "poll", "read_page"]
