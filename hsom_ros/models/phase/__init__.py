"""Maps that give each hidden state of an ambiguous signal a place of its own."""
