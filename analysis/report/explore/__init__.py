"""Views that the reader can work: data packed in Python, and scripts that run inside the one file of the report."""
