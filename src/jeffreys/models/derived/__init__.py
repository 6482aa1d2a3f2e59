"""What follows from a posterior: quantities, predictions, and how well the model fits."""
