"""Naming what a robot is doing: taught from labelled spans, and run on a bag or live."""
