"""How well the calibrated method detects, beside its peers."""
