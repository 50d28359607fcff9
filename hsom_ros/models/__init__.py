"""What reads the layers: the stream model, the classifier, the agents and the phase map."""
