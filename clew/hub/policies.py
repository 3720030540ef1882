"""Which policy holds for each detector in each column."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from clew.clean.detection import Probe, hint_for
from clew.clean.detection.finders import Hint
from clew.hub.entries import Policy
from clew.hub.state import JournalState
from clew.model.mapping import Mapping
from clew.model.policies import DEFAULTS, Action, Detector
from clew.model.vocabulary import ValueType

Checks = dict[Probe, Action]
"""What to do with whatever each probe finds. None of them is to allow it."""


@dataclass(frozen=True)
class Rulebook:
    """The mappings of one state, under the policies of that or a later one."""

    state: JournalState
    policies: tuple[Policy, ...]

    @classmethod
    def of(cls, state: JournalState) -> "Rulebook":
        return cls(state, state.policies)

    def column(self, source: str, column: str, mapping: Mapping | None = None) -> Checks:
        mapping = mapping or self.state.mappings[source]
        targets, types = mapping.columns.get(column, ()), self.state.vocabulary.types
        kinds = frozenset(
            own.type
            for name in mapping.types
            for target in targets
            if name in types and (own := types[name].properties.get(target.property))
        )
        names = (column, *(target.property for target in targets))
        return _checks(self.policies, source, names, kinds, mapping.region)

    def property(self, source: str, type_name: str, name: str) -> list[Probe]:
        """What hides text in a value that has no column, as an edit's: all that would in the source's own."""
        mapping, types = self.state.mappings.get(source), self.state.vocabulary.types
        declared = types[type_name].properties.get(name) if type_name in types else None
        kinds = frozenset([declared.type] if declared else [])
        checks = [_checks(self.policies, source, (name,), kinds, mapping and mapping.region)]
        for column, targets in mapping.columns.items() if mapping else ():
            if any(target.property == name for target in targets):
                checks.append(self.column(source, column))
        return hiding(checks)

    def keys(self) -> dict[str, list[Probe]]:
        """By identifier, what hides its values. It holds in every source, or equal values would part."""
        checks: dict[str, list[Checks]] = {}
        for source, mapping in self.state.mappings.items():
            for name, column in key_columns(mapping):
                if name not in self.state.mappings:
                    checks.setdefault(name, []).append(self.column(source, column))
        return {name: hiding(own) for name, own in checks.items()}


def key_columns(mapping: Mapping) -> list[tuple[str, str]]:
    """Each identifier that the source has or points at, with its column."""
    return [*mapping.identifiers.items(), *((edge.to, edge.column) for edge in mapping.edges)]


def hiding(checks: Iterable[Checks]) -> list[Probe]:
    """The probes that mask or stop, but for those that another of them outdoes."""
    probes = [probe for own in checks for probe, action in own.items() if action.hides]
    strongest = {(p.detector, p.region or ""): p for p in sorted(probes, key=lambda probe: probe.hint)}
    return [strongest[key] for key in sorted(strongest)]


def restated_since(state: JournalState, earlier: JournalState) -> list[str]:
    """As the state's own method, and with the sources in which something else may now be hidden."""
    sources = set(state.restated_since(earlier))
    both = [source for source in state.mappings if source in earlier.mappings]
    if state.policies != earlier.policies:
        sources |= {s for s in both if enforced(state, s) != enforced(earlier, s)}
    if state.last_rule != earlier.last_rule:
        now, then = (Rulebook.of(view).keys() for view in (state, earlier))
        sources |= {s for s in both for n, _ in key_columns(state.mappings[s]) if now.get(n) != then.get(n)}
    return sorted(sources)


def enforced(state: JournalState, source: str) -> set[tuple[object, ...]]:
    """What the policies hide in a source. It is the same whether they allow the rest or alert to it."""
    own = [policy for policy in state.policies if covers(policy, source)]
    hidden = {p.detector for p in own if p.action and p.action.hides} | {
        d for d in Detector if DEFAULTS[d].hides
    }
    return {
        (*p.scope, p.action if p.action and p.action.hides else None) for p in own if p.detector in hidden
    }


def covers(policy: Policy, source: str) -> bool:
    """As a restriction, a policy holds in any letter case, and for a workbook's sheets."""
    name = source.casefold()
    return policy.scope[1] in ("", name, name.partition(".")[0])


@lru_cache(maxsize=65_536)
def _checks(
    policies: tuple[Policy, ...],
    source: str,
    names: tuple[str, ...],
    kinds: frozenset[ValueType],
    region: str | None,
) -> Checks:
    """`names` are those of a column and its properties. The narrowest policy wins."""
    applying = [p for p in policies if covers(p, source) and p.scope[2] in ("", names[0].casefold())]
    narrowest = {p.detector: p for p in sorted(applying, key=lambda p: (bool(p.column), len(p.scope[1])))}
    checks: Checks = {}
    for detector in Detector:
        policy = narrowest.get(detector)
        if (action := (policy and policy.action) or DEFAULTS[detector]) is not Action.ALLOW:
            hint = hint_for(detector, names, kinds)
            if policy and policy.column and detector is Detector.CARD:
                hint = Hint.NAMED
            checks[Probe(detector, hint, region if detector is Detector.PHONE else None)] = action
    return checks
