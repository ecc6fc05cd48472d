"""FACE_VECTOR: the faces in a picture, and a vector for each."""

from pydantic import Field

from contract.base import Block, Count, Fraction, Positive, Sensitivity
from contract.modules.base import Module, QualityBaseline, m_contract
from contract.runtime.extras import Extra

SEARCH_SIDE = 1280
"""Faces are sought in a copy of the picture whose longer side is this at most."""
SMALLEST_FACE = 20
"""In pixels of the picture itself. A smaller face is left out."""


class FaceOptions(Block):
    min_confidence: float = Field(
        default=0.8, ge=0.5, le=1, description="Lower finds more faces, and more that are not."
    )
    max_faces: int = Field(default=100, ge=1, le=1000, description="The largest are kept.")


class Box(Block):
    """In pixels of the picture as it is shown, after any EXIF rotation."""

    x: Count
    y: Count
    width: Positive
    height: Positive


class Face(Block):
    box: Box
    confidence: Fraction
    embedding: list[float] = Field(min_length=1, description="Of length 1.")
    space: str = Field(min_length=1, description="Compare vectors only within one space.")


class Faces(Block):
    faces: list[Face] = Field(description="The largest first. Empty if there is none.")
    width: Positive
    height: Positive


FACE_VECTOR = Module(
    contract=m_contract(
        "FACE_VECTOR",
        ["image"],
        latency_ms=500,
        chain=["FACE_LOCAL"],
        quality=QualityBaseline(min_confidence=0.5, expected_confidence=0.9),
    ),
    options=FaceOptions,
    output=Faces,
    prefix="FACE",
    engine="worker.engines.faces.engine:FaceFinder",
    work="deck.modules.face_vector.work:FaceWork",
    extra=Extra("faces", ("cv2",)),
    min_sensitivity=Sensitivity.SECRET,
    bad_input_codes=("INVALID_IMAGE",),
    model_variable="WORKER_FACE_MODEL",
)
