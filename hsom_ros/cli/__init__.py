"""The hsom command."""
