"""Operators that several frontends have, composed from the core ones."""
