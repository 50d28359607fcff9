"""The message adapters that `streams/meanings.py` lists, and the conversions that they use."""
