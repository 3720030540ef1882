"""What a report says of the person's consent."""

from collections.abc import Iterator

from clew.hub.entries import Basis
from clew.service.consent import subjects
from clew.service.consent.standing import Statement, standing_of
from clew.service.reports.document import Consent, ConsentState
from clew.service.reports.subjects import Subject


def consent_of(subject: Subject) -> Iterator[Consent]:
    """By purpose, latest first. One that rests on consent is listed even if nothing was said of it."""
    named = subjects.Subject(subject.entity, None, tuple(sorted(subject.origins)), is_live=False)
    statements = standing_of(subject.storage, named, subject.state.restricted).statements[::-1]
    asked = {name for name, own in subject.state.purposes.items() if own.basis is Basis.CONSENT}
    for purpose in sorted(filter(subject.discreet, asked.union(own.purpose for own in statements))):
        told = [_told(subject, own) for own in statements if own.purpose == purpose]
        yield from told or [Consent(purpose=purpose, state="none")]


def _told(subject: Subject, said: Statement) -> Consent:
    state: ConsentState
    if said.status == "in force":
        state = "granted" if said.granted else "withdrawn"
    else:
        state = "expired" if said.status == "expired" else "ended" if said.granted else "lifted"
    return Consent(
        purpose=said.purpose,
        state=state,
        properties=said.properties,
        at=said.given_at,
        expires_at=said.expires_at,
        evidence=subject.discreet(said.evidence),
    )
