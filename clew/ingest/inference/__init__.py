"""From raw rows to a mapping, with no configuration."""

from clew.ingest.inference.mappings import infer_mappings
from clew.ingest.inference.sources import Source

__all__ = ["Source", "infer_mappings"]
