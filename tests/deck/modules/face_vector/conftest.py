from tests.deck.modules.face_vector.photos import find  # noqa: F401
