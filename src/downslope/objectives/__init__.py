"""Things to minimise: tables under a model, formulas, functions and PyTorch models."""
