"""Consent: entering it, telling how it stands, and what it means for reads."""
