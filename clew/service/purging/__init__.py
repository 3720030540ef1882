"""Erasure: what a purge covers, how it is carried out and proved, and the holds and rules that govern it."""
