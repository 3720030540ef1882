"""What a report says of the person's consent."""

from clew.hub.entries import Basis
from clew.service.reports.document import Consent
from clew.service.reports.subjects import Subject


def consent_of(subject: Subject) -> list[Consent]:
    """An entry for each declared purpose that rests on consent."""
    purposes = sorted(subject.state.purposes.items())
    return [Consent(purpose=name, state="none") for name, own in purposes if own.basis is Basis.CONSENT]
