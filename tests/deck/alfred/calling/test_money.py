"""Prices, cost caps and budgets."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import audio
from tests.support.deck import speech

MINUTE = audio.wav(audio.speech(60)[0])
CLIP = audio.wav(audio.speech(10)[0])


@pytest.fixture
def cent(deck):
    """CLIP costs a cent at the only target."""
    deck.configure({"replay": False, "providers": {"groq": {"usd_per_audio_hour": 3.6}}})
    deck.grace(mode="EXTERNAL", external={"providers_allowed": ["groq"]})


def test_audio_is_priced_by_its_measured_length(deck, user):
    deck.grace(mode="EXTERNAL", external={"providers_allowed": ["openai"]})
    assert user.execute(speech(MINUTE))["metadata"]["cost_units"] == pytest.approx(0.27 / 60)


def test_an_unknown_price_is_null_and_is_refused_under_a_cap(deck, user, api):
    deck.configure({"replay": False, "providers": {"groq": {"models": {"ASR_ENGINE": "new"}}}})
    deck.grace(mode="EXTERNAL", external={"providers_allowed": ["groq"]})
    assert user.execute(speech(CLIP))["metadata"]["cost_units"] is None
    capped = speech(CLIP, deployment={"external": {"max_cost_per_request": 5}})
    assert user.execute(capped, 402)["errors"][0]["code"] == "UNKNOWN_PRICE"
    assert len(api.calls) == 1


@pytest.mark.usefixtures("cent")
def test_a_request_cannot_raise_the_owners_cap(deck, user, api):
    deck.grace(external={"max_cost_per_request": 0.009})
    user.execute(speech(CLIP, deployment={"external": {"max_cost_per_request": 5}}), 402)
    assert not api.calls


@pytest.mark.usefixtures("cent")
def test_the_cap_sums_over_attempts(deck, user, api):
    deck.grace(external={"max_cost_per_request": 0.025, "retries": 5})
    api.behaviour = "drop"
    user.execute(speech(CLIP), 402)
    assert len(api.calls) == 2


@pytest.mark.usefixtures("cent")
def test_a_long_recording_over_the_cap_is_refused_before_its_first_piece(deck, user, api):
    deck.configure({"limits": {"piece_seconds": 15}})
    deck.grace(external={"max_cost_per_request": 0.05})
    user.execute(speech(MINUTE), 402)
    assert not api.calls


@pytest.mark.usefixtures("cent")
@pytest.mark.parametrize("period", ["daily", "monthly"])
def test_a_users_budget_holds_under_concurrency(deck, user, api, period):
    deck.configure({"budgets": {"per_user": {period: 0.05}}})
    api.delay_s = 0.2
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda _: user.post("/v1/execute", json=speech(CLIP)), range(16)))
    assert sorted(reply.status_code for reply in replies) == [200] * 5 + [402] * 11
    assert len(api.calls) == 5
    with deck.add_user() as other:
        other.execute(speech(CLIP))


@pytest.mark.usefixtures("cent")
def test_the_total_budget_covers_everyone_but_not_self_hosted_work(deck, user):
    (row,) = deck.sql("SELECT coalesce(sum(usd), 0)::float AS usd FROM spend")
    deck.configure({"budgets": {"total": {"monthly": row["usd"] + 0.015}}})
    deck.owner.execute(speech(CLIP))
    assert user.execute(speech(CLIP), 402)["errors"][0]["code"] == "BUDGET_EXCEEDED"
    deck.grace(mode="SEMI", tier_preference=["EXTERNAL"])
    assert user.execute(speech(CLIP))["status"]["deployment_used"]["tier_used"] == "SELF_HOSTED"


@pytest.mark.usefixtures("cent")
def test_a_call_that_was_not_billed_frees_its_reservation(deck, user, api):
    deck.configure({"budgets": {"per_user": {"daily": 0.01}}})
    api.behaviour = 401
    user.execute(speech(CLIP), 502)
    api.behaviour = "ok"
    user.execute(speech(CLIP))


@pytest.mark.usefixtures("cent")
def test_costs_add_up_by_module_and_provider(deck, user):
    user.execute(speech(CLIP))
    deck.grace(mode="SEMI")
    for _ in range(3):
        user.execute(speech(CLIP))
    costs = user.get("/v1/costs").json()
    rows = [(row["provider"], row["calls"], row["cost_usd"]) for row in costs["rows"]]
    assert rows == [("groq", 1, 0.01), ("worker", 3, 0)]
    assert (costs["total_usd"], costs["self_hosted_share"]) == (0.01, 0.75)


@pytest.mark.usefixtures("cent")
def test_costs_show_what_is_used_of_each_budget_and_hide_what_others_spent(deck):
    def budgets(caller):
        found = caller.get("/v1/costs").raise_for_status().json()["budgets"]
        parts = ("user", "period", "spent_usd", "limit_usd", "refused_usd")
        return [tuple(each[part] for part in parts) for each in found]

    email = "spender@example.com"
    with deck.add_user(email) as user:
        assert budgets(user) == []
        limits = {"total": {"monthly": 9000}, "users": {email: {"daily": 0.015}}}
        deck.configure({"budgets": limits})
        user.execute(speech(CLIP))
        shared = (None, "monthly", None, 9000, None)
        assert budgets(user) == [(email, "daily", 0.01, 0.015, None), shared]
        user.execute(speech(CLIP), 402)
        assert budgets(user) == [(email, "daily", 0.01, 0.015, 0.01), shared]
    everyones, theirs = budgets(deck.owner)
    assert everyones[2] >= 0.01
    assert theirs == (email, "daily", 0.01, 0.015, 0.01)
    printed = deck.cli("costs").stdout
    assert f"Daily budget ({email}): $0.01 spent of $0.015. A call of $0.01 was" in printed
    assert " spent of $9000.00\n" in printed


def test_a_fault_in_a_users_budget_names_no_user_and_costs_still_show(deck, user):
    deck.configure({"budgets": {"users": {"bob@example.com": {"monthly": "two"}}}})
    (error,) = user.post("/v1/execute", json=speech(CLIP)).json()["errors"]
    assert "budgets.users.USER.monthly" in error["message"]
    assert "bob" not in error["message"]
    shown = deck.cli("costs")
    assert ("Total: " in shown.stdout, "Budgets are unknown" in shown.stderr) == (True, True)
    deck.configure({"budgets": {"users": {"bob@example.com": {"monthly": 2}}}})


def test_a_free_failure_does_not_make_an_unknown_price_zero(deck, user, pod):
    deck.configure({"providers": {"groq": {"models": {"ASR_ENGINE": "new"}}}})
    pod.stop()
    reply = user.execute(speech(CLIP))
    assert (reply["status"]["code"], reply["metadata"]["cost_units"]) == ("FALLBACK", None)
    assert user.get("/v1/traces").json()["requests"][0]["cost_units"] is None
