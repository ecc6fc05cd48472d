import asyncio

from media.text import language_id, voice_language

TEXT = "Mañana tenemos que llevar el coche al taller."


async def test_detection_and_speech_share_one_model_which_goes_when_idle(monkeypatch):
    monkeypatch.setattr(language_id, "IDLE_UNLOAD_S", 0)
    assert voice_language.likeliest(TEXT) == "es"
    loaded = language_id._model.cache_info()
    assert language_id.detect(TEXT, []).language == "es"
    assert (loaded.currsize, language_id._model.cache_info().misses) == (1, loaded.misses)
    language_id.unload_when_idle()
    await asyncio.sleep(0.01)  # The loop runs the earlier timer first, however late it is.
    assert language_id._model.cache_info().currsize == 0
