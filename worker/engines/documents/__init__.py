"""Engines for images and scanned pages."""
