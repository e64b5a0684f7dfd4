"""From a stored response to a label: ranking, calibration and answer parsing."""
