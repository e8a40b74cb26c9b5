"""The study file's server sections, and the designs, media and budget that follow from them."""
