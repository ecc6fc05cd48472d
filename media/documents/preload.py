"""What the parsers' server loads once, so that each of its children starts with it."""

from media.documents import cuttings, glyphs, merging, pages, qr_codes, reader  # noqa: F401

glyphs.standard_shapes()
