"""Naming whole sequences: from labelled cases, or from labelled spans of a recording."""
