"""Linear least squares with weights, controls and fixed effects, and inference on contrasts."""
