"""What a report says of the person's consent."""

from collections.abc import Iterator

from clew.clean.detection import masked
from clew.hub.entries import Basis
from clew.hub.policies import Rulebook
from clew.service.consent import subjects
from clew.service.consent.standing import Statement, standing_of
from clew.service.reports.document import Consent, ConsentState
from clew.service.reports.subjects import Subject


def consent_of(subject: Subject, rulebook: Rulebook | None) -> Iterator[Consent]:
    """By purpose, latest first. One that rests on consent is listed even if nothing was said of it."""
    named = subjects.Subject(subject.entity, None, tuple(sorted(subject.origins)), is_live=False)
    statements = standing_of(subject.storage, named, subject.state.restricted).statements[::-1]
    asked = {name for name, own in subject.state.purposes.items() if own.basis is Basis.CONSENT}
    for purpose in sorted(filter(subject.discreet, asked.union(own.purpose for own in statements))):
        told = [_told(subject, rulebook, own) for own in statements if own.purpose == purpose]
        yield from told or [Consent(purpose=purpose, state="none")]


def _told(subject: Subject, rulebook: Rulebook | None, said: Statement) -> Consent:
    state: ConsentState
    if said.status in ("in force", "in part"):
        state = "granted" if said.granted else "withdrawn"
    elif said.status in ("expired", "set aside"):
        state = said.status
    else:
        state = "ended" if said.granted else "lifted"
    evidence = subject.discreet(said.evidence) if said.by == "entry" else ""
    if rulebook:
        sources = {origin.source for origin in subject.origins}
        evidence = masked(
            evidence, {p for s in sources for p in rulebook.property(s, "Thing", "description")}
        )
    return Consent(
        purpose=said.purpose,
        state=state,
        in_part=said.status == "in part",
        inherited=said.by == "inheritance",
        source=said.record.partition(":")[0] if said.record and said.by == "column" else None,
        properties=said.properties,
        at=said.given_at,
        expires_at=said.expires_at,
        evidence=evidence,
    )
