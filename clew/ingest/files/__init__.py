"""Files and data frames in, tables of raw text out."""

from clew.ingest.files.formats import read_file
from clew.ingest.files.frames import read_frame

__all__ = ["read_file", "read_frame"]
