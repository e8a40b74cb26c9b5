"""The reliability that a design will give, from the agreement between two raters."""

TYPICAL_AGREEMENT = 0.35  # docs/planning.md lists the public data behind it
LASTING_SHARE = 0.6  # of a rater's error, which a second showing does not average out
