"""FACE_VECTOR: the faces in a picture, as vectors."""
