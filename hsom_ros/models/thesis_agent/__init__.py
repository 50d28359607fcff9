"""The agent of the thesis: two maps, a short tape, and a choice by match times value."""
