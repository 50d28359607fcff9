"""Errors, settings, and checks of users' input, which every other package needs."""
