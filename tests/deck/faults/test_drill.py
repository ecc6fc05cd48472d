from tests.support.drill import run_drill


def test_the_short_fault_drill():
    report = run_drill(requests=200, rounds=1)
    assert report["violations"] == []
    assert report["outcomes"].keys() >= {"SUCCESS", "FALLBACK", "ERROR", "NO_REPLY"}
    assert report["had_to_succeed"] > 60
