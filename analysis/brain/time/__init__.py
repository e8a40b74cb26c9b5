"""RSA over time: each time is a searchlight over all channels."""
