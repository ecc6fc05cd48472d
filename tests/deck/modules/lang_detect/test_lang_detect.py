"""LANG_DETECT, through a daemon."""

from tests.deck.modules.text_requests import code, data


def test_languages(deck, user):
    texts = {
        "es": "Mañana tenemos que llevar el coche al taller antes de comer.",
        "gl": "Mañá temos que levar o coche ao taller antes de xantar.",
        "ca": "Demà hem de portar el cotxe al taller abans de dinar.",
        "pt": "Amanhã temos de levar o carro à oficina antes do almoço.",
        "en": "WE HAVE TO TAKE THE CAR IN https://example.com/es/taller/coche-nuevo",
    }
    for language, text in texts.items():
        assert data(user, "LANG_DETECT", text)["language"] == language
    for text in ("ok", "no", "hola", "12345 67890 12345"):
        assert data(user, "LANG_DETECT", text)["language"] is None
    among = {"languages": "es-ES,en"}
    assert data(user, "LANG_DETECT", "Necesito una factura", among)["language"] == "es"
    assert code(user, "LANG_DETECT", "Hola", {"languages": "xx"}) == "INVALID_REQUEST"
