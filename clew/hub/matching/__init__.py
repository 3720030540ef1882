"""Decides which records of one entity type are the same thing: encode, block, compare, learn, cluster."""

from clew.hub.matching.model import Model
from clew.hub.matching.pipeline import Matched, group_by_identifiers, match
from clew.hub.matching.population import Constraint, Population

__all__ = ["Constraint", "Matched", "Model", "Population", "group_by_identifiers", "match"]
