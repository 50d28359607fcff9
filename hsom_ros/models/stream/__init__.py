"""Predictions, alarms and states from a stream of samples. `model.StreamModel` joins the parts."""
