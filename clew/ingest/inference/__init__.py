"""From raw rows to a mapping, with no configuration."""

from clew.ingest.inference.mappings import infer_mappings
from clew.ingest.inference.sources import Source
from clew.ingest.inference.twins import with_twins

__all__ = ["Source", "infer_mappings", "with_twins"]
