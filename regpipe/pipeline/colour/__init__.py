"""Colour and intensity, which settle what shape leaves open."""
