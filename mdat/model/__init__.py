"""The one saved model, its folder, and what a backend and a learner must offer."""
