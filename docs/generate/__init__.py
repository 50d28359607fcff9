"""Writes the reference pages from the code's own definitions: python -m docs.generate"""
