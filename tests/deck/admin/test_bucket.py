"""The external location, and a bucket in place of the data folder, on a real S3 server."""

import hashlib
import os
import random
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from contract.errors import BadInput, NotFound, SetupError, StorageFailed
from contract.request import Location
from deck.admin import retention
from deck.admin.backup.restore import restore
from deck.admin.backup.save import save
from deck.admin.retention import Retention
from deck.home import Home
from ledger.store.cipher import Undecryptable
from ledger.store.places import bucket as s3_bucket
from tests.deck.admin.support import (
    expire,
    fetch,
    get,
    give_bucket,
    hashing,
    open_home,
    put,
    vault_of,
)
from tests.support import audio
from tests.support.batches import finished, statuses, submit
from tests.support.deck import embedding, eventually, speech
from tests.support.seaweed import KEY_ID, SECRET, Bucket, as_r2

# SeaweedFS needs some seconds before it takes writes, so it starts ahead of the daemon.
pytestmark = pytest.mark.usefixtures("s3")

EXTERNAL = Location.EXTERNAL
OUTSIDE = {"input_location": "external", "output_location": "external"}


def test_content_is_encrypted_before_it_leaves_and_kept_for_up_to_a_year(deck, user, bucket):
    bucket.attach(deck)
    reply = user.execute(hashing("palabra", storage=OUTSIDE, security={"data_sensitivity": "LOW"}))
    refs = [user.steps(reply)[0]["input_ref"], reply["storage"]["output_ref"]]
    assert bucket.keys() == [bucket.key_of(ref) for ref in refs]
    assert fetch(user, refs[0]).content == b"palabra"
    assert fetch(user, refs[1]).json() == reply["result"]["data"]
    stored = b"".join(map(bucket.read, bucket.keys()))
    assert b"palabra" not in stored
    assert reply["result"]["data"]["hash"].encode() not in stored
    assert SECRET.encode() not in deck.readable()
    left = datetime.fromisoformat(reply["storage"]["expires_at"]) - datetime.now(UTC)
    assert left.days == 364
    assert fetch(deck.owner, refs[0]).status_code == 404


def test_a_recording_is_transcribed_from_the_bucket_into_a_chosen_name(deck, user, bucket):
    bucket.attach(deck)
    recording = audio.wav(audio.speech(4)[0])
    ref = user.post("/v1/content?location=external", content=recording).json()["ref"]
    name = f"s3://{bucket.name}/notes/a.json"
    bucket.call("put_object", Key="notes/a.json", Body=b"not DECK's")
    assert fetch(user, name).status_code == 404
    storage = {"input_ref": ref, "output_location": "external", "output_ref": name}
    reply = user.execute(speech(b"", storage=storage))
    assert fetch(user, name).json()["duration_s"] == reply["result"]["data"]["duration_s"] == 4
    assert bucket.read("notes/a.json") == b"not DECK's"


def test_an_item_waits_if_the_policy_breaks_before_its_result_is_stored(deck, user, bucket, pod):
    bucket.attach(deck)
    pod.delay_s = 2
    batch_id = submit(user, [embedding("hola", storage={"output_location": "external"})])
    eventually(lambda: pod.jobs)
    deck.home.config.write_text("foo: [1")
    met = "SELECT FROM steps WHERE batch_id = %s AND error_code = 'INVALID_CONFIG'"
    try:
        eventually(lambda: deck.sql(met, batch_id))
    finally:
        pod.delay_s = 0
        deck.configure({})
    assert statuses(finished(user, batch_id)) == ["SUCCESS"]


def test_a_bucket_that_fails_costs_no_finished_work(deck, user, bucket, pod):
    bucket.attach(deck)
    deck.vault.set("s3", f"{KEY_ID}:wrong")
    refused = user.execute(embedding("hola", storage=OUTSIDE), 503)
    assert (refused["errors"][0]["code"], pod.jobs) == ("STORAGE_FAILED", [])
    reply = user.execute(embedding("hola", storage={"output_location": "external"}))
    assert "STORED_INTERNALLY" in [warning["code"] for warning in reply["warnings"]]
    assert fetch(user, reply["storage"]["output_ref"]).json() == reply["result"]["data"]


async def test_the_environment_gives_no_key_and_no_setting(ledger, home, bucket, monkeypatch):
    for name, value in {
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_PROFILE": "absent",
        "AWS_DEFAULTS_MODE": "invalid",
        "AWS_USE_FIPS_ENDPOINT": "true",
    }.items():
        monkeypatch.setenv(name, value)
    s3_bucket._client.cache_clear()
    give_bucket(home, bucket)
    assert await get(ledger, await put(ledger, b"hola", EXTERNAL)) == b"hola"
    vault_of(home).remove("s3")
    with pytest.raises(StorageFailed, match="deck vault set s3"):
        await put(ledger, b"hola", EXTERNAL)


async def test_large_content_goes_up_in_parts_and_is_read_by_range(
    ledger, home, bucket, monkeypatch
):
    give_bucket(home, bucket)
    calls, call = [], s3_bucket.Bucket.call
    monkeypatch.setattr(
        s3_bucket.Bucket, "call", lambda self, op, **kw: calls.append(op) or call(self, op, **kw)
    )
    data = random.Random(0).randbytes(20 * 2**20)
    ref = await put(ledger, data, EXTERNAL)
    assert calls.count("upload_part") == 3
    with await ledger.content.open(ledger.users.owner.user_id, ref) as file:
        file.seek(11_000_000)
        assert file.read(100_000) == data[11_000_000:11_100_000]
    assert calls.count("get_object") == 3
    assert hashlib.sha256(await get(ledger, ref)).digest() == hashlib.sha256(data).digest()

    async def breaking():
        yield data[: 10 * 2**20]
        raise BadInput("The caller hung up")

    with pytest.raises(BadInput):
        await ledger.content.upload(ledger.users.owner.user_id, breaking(), EXTERNAL)
    assert not bucket.call("list_multipart_uploads").get("Uploads")
    assert bucket.keys() == [bucket.key_of(ref)]


async def test_versions_outlast_an_overwrite_and_all_go_on_expiry(ledger, home, bucket):
    give_bucket(home, bucket)
    ref, kept = await put(ledger, b"hola", EXTERNAL), await put(ledger, b"queda", EXTERNAL)
    bucket.call("put_object", Key=bucket.key_of(ref), Body=b"something else")
    bucket.call("delete_object", Key=bucket.key_of(ref))
    assert len(bucket.keys()) == 4
    assert await get(ledger, ref) == b"hola"
    expire(ledger, ref)
    await ledger.content.remove_expired()
    assert bucket.keys() == [bucket.key_of(kept)]


async def test_without_versions_damage_and_loss_are_errors(ledger, home, s3):
    give_bucket(home, bucket := Bucket(s3, versioned=False))
    swapped, lost, other = [await put(ledger, b"hola", EXTERNAL) for _ in range(3)]
    bucket.call("put_object", Key=bucket.key_of(swapped), Body=bucket.read(bucket.key_of(other)))
    bucket.call("delete_object", Key=bucket.key_of(lost))
    with pytest.raises(Undecryptable):
        await get(ledger, swapped)
    with pytest.raises(NotFound):
        await get(ledger, lost)
    expire(ledger, swapped, lost, other)
    await ledger.content.remove_expired()
    assert bucket.keys() == []


def test_a_server_with_no_calls_for_versions_gets_even_parts_and_plain_deletes(s3):
    bucket = Bucket(s3, versioned=False)
    place, data = s3_bucket.Bucket(bucket.settings, "deck/"), random.Random(0).randbytes(18 * 2**20)
    with as_r2(bucket):
        for name, pieces in (
            ("small", [b"hola"]),
            ("large", [data[:9], data[9:9_000_000], data[9_000_000:]]),
        ):
            sink = place.create(name)
            for piece in pieces:
                sink.write(piece)
            version = sink.finish()
            with place.open(name, version) as file:
                assert file.read() == b"".join(pieces)
        assert [each[:2] for each in place.listing()] == [("large", len(data)), ("small", 4)]
        place.remove(["large", "never there"])
    assert bucket.keys() == ["deck/small"]


async def test_what_a_failing_bucket_kept_is_swept_later(ledger, home, bucket, monkeypatch):
    give_bucket(home, bucket)
    stuck, kept = await put(ledger, b"a", EXTERNAL), await put(ledger, b"b", EXTERNAL)
    ours = bucket.key_of(kept)
    strangers = [ours.replace("store-", "store-0"), ours.partition("/")[0] + "/notes.txt"]
    for key in strangers:
        bucket.call("put_object", Key=key, Body=b"x")
    upload = bucket.call("create_multipart_upload", Key=ours + "x")["UploadId"]
    bucket.call("upload_part", Key=ours + "x", UploadId=upload, PartNumber=1, Body=b"x")
    expire(ledger, stuck)
    vault_of(home).set("s3", f"{KEY_ID}:wrong")
    assert (await Retention(ledger).collect(dry_run=False)).problems

    give_bucket(home, bucket)
    assert not (await Retention(ledger).collect(dry_run=False)).items
    assert bucket.call("list_multipart_uploads")["Uploads"]
    monkeypatch.setattr(retention, "ORPHAN_AGE", timedelta(minutes=-1))
    report = await Retention(ledger).collect(dry_run=False)
    assert [item["ref"] for item in report.items] == [stuck]
    assert bucket.keys() == sorted([ours, *strangers])
    assert not bucket.call("list_multipart_uploads").get("Uploads")


async def test_two_machines_share_a_bucket_in_place_of_a_folder(home, new_database, bucket, s3):
    url, other = new_database(), Home(home.folder.with_name("other"))
    give_bucket(home, bucket, internal="s3")
    for name in ("master.key", "vault", "deployment.yaml"):
        shutil.copy(home.folder / name, other.folder)
    async with open_home(home, url) as first, open_home(other, url) as second:
        ref = await put(first, b"hola")
        assert ref.startswith("hostinger://")
        assert await get(second, ref) == b"hola"
        assert not (home.data / "original").exists()
        expire(second, ref)
        await second.content.remove_expired()
        assert len(bucket.keys()) == 1
    for elsewhere, internal in ((bucket, "folder"), (Bucket(s3), "s3")):
        give_bucket(other, elsewhere, internal=internal)
        with pytest.raises(SetupError, match="not the data folder"):
            async with open_home(other, url):
                pass


async def test_a_restore_shares_no_bucket_unless_told_to(
    ledger, home, bucket, s3, new_database, tmp_path, monkeypatch
):
    give_bucket(home, bucket)
    inside, outside = await put(ledger, b"inside"), await put(ledger, b"outside", EXTERNAL)
    save(home, ledger.database.url, file := tmp_path / "backup", "open sesame", print)
    new, drill = Home(tmp_path / "new"), Home(tmp_path / "drill")
    give_bucket(drill, spare := Bucket(s3), internal="s3")
    for name in ("vault", "master.key"):
        (drill.folder / name).unlink()
    with pytest.raises(SetupError, match="--take-over-bucket"):
        restore(new, file, "open sesame", print, take_over=False)
    for target in (drill, new):
        monkeypatch.setenv("DECK_DATABASE_URL", new_database())
        restore(target, file, "open sesame", print, take_over=target is new)
        async with open_home(target, os.environ["DECK_DATABASE_URL"]) as back:
            assert [await get(back, inside), await get(back, outside)] == [b"inside", b"outside"]
    assert len(spare.keys()) == 3
