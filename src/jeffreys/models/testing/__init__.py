"""What a test of parameter values and a comparison of models are made of."""
