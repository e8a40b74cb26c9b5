"""Faces, observers and a network whose truth is known, for the demo and for simulations."""
