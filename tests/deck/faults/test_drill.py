import pytest

from tests.support.drill import run_drill


@pytest.mark.slow
def test_the_short_fault_drill():
    report = run_drill(requests=264, rounds=1)
    assert report["violations"] == []
    assert report["outcomes"].keys() >= {"SUCCESS", "FALLBACK", "ERROR", "NO_REPLY"}
    assert report["had_to_succeed"] > 60
    assert report["memories_added"] > report["memories_forgotten"] > 5
