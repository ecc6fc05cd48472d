"""Watched folders, on a real daemon."""

import os

from tests.support.deck import eventually


def watch(deck, *folders):
    deck.configure({"watch": [{"quiet_seconds": 0.1} | each for each in folders]})


def files_of(person, *, once_it_has):
    def listed():
        found = {each["file"]["name"]: each for each in person.memories()}
        return once_it_has in found and found

    return eventually(listed, 60)


def checks(deck):
    found = deck.owner.get("/v1/doctor").raise_for_status().json()["checks"]
    return [(each["state"], each["detail"]) for each in found if each["name"] == "watch"]


def test_files_are_taken_once_and_a_forgotten_one_stays_forgotten(deck, ana, ben, tmp_path):
    (tmp_path / "his").mkdir()
    for name in ("old.txt", "regret.txt", "stalled.txt", "his/medical.txt"):
        (tmp_path / name).write_text(f"The words of {name}.")
    before = (tmp_path / "old.txt").stat()
    hers = {"folder": str(tmp_path), "user": ana.user_id, "tags": ["scanned"]}
    his = {"folder": str(tmp_path / "his"), "user": ben.user_id, "sensitivity": "high"}
    watch(deck, hers, his)
    first = files_of(ana, once_it_has="stalled.txt")
    assert first.keys() == {"old.txt", "regret.txt", "stalled.txt"}
    assert first["old.txt"]["tags"] == ["scanned"]
    assert files_of(ben, once_it_has="medical.txt")["medical.txt"]["sensitivity"] == "HIGH"

    ana.call("DELETE", f"/memories/{first['regret.txt']['memory_id']}")
    (tmp_path / "regret.txt").rename(tmp_path / "renamed.txt")
    (tmp_path / "copy.txt").write_bytes((tmp_path / "old.txt").read_bytes())
    with (tmp_path / "stalled.txt").open("a") as file:
        file.write(" And the rest.")
    (tmp_path / os.fsdecode(b"z\xf1.txt")).write_text("Named in another encoding.")
    files_of(ana, once_it_has="z\ufffd.txt")

    # Another policy starts the watch afresh, as a restart does.
    watch(deck, hers | {"tags": []}, his)
    (tmp_path / "zz.txt").write_text("It came meanwhile.")
    last = files_of(ana, once_it_has="zz.txt")
    assert len(ana.memories()) == 4
    assert last.keys() == {"old.txt", "stalled.txt", "z\ufffd.txt", "zz.txt"}
    assert ana.get(f"/memories/{last['stalled.txt']['memory_id']}/file").text.endswith("the rest.")
    after = (tmp_path / "old.txt").stat()
    assert (after.st_mtime_ns, after.st_ctime_ns) == (before.st_mtime_ns, before.st_ctime_ns)
    assert "regret" not in str(deck.sql("SELECT * FROM watched_files"))
    watch(deck)


def test_an_edit_replaces_its_memory_and_another_file_under_that_name_does_not(deck, ana, tmp_path):
    plan = "We paint the shop in {} and open it the week after, with music and free coffee."
    minutes = "Minutes of {} March 2025\nPresent were Ana and Ben, who agreed to meet again soon."
    before = {"plan.txt": plan.format("May"), "regret.txt": plan.format("vain")}
    before |= {"minutes.txt": minutes.format(3), "scrap.txt": "The locksmith's number is 555 0134"}
    after = {"plan.txt": plan.format("June"), "regret.txt": plan.format("haste")}
    after |= {"minutes.txt": minutes.format(10), "scrap.txt": "Buy stamps and a box of envelopes"}

    def save(texts):
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        eventually(lambda: texts["scrap.txt"] in {each["content"] for each in ana.memories()})

    watch(deck, {"folder": str(tmp_path), "user": ana.user_id})
    save(before)
    first = {each["file"]["name"]: ana.once_read(each) for each in ana.memories()}
    ana.edit(first["plan.txt"], sensitivity="HIGH", title="Opening", tags=["shop"])
    ana.call("DELETE", f"/memories/{first['regret.txt']['memory_id']}")
    save(after)
    eventually(lambda: not deck.sql("SELECT FROM watched_files WHERE to_compare"))
    both = [texts[name] for texts in (before, after) for name in ("minutes.txt", "scrap.txt")]
    assert sorted(e["content"] for e in ana.memories()) == sorted([*both, after["plan.txt"]])
    (edited,) = ana.memories(tag="shop")
    assert (edited["sensitivity"], edited["title"]) == ("HIGH", "Opening")
    assert "regret.txt: Its last version was forgotten" in checks(deck)[0][1]
    watch(deck)


def test_a_version_that_was_also_added_by_hand_outlives_an_edit(deck, ana, tmp_path):
    offer = "We offer to paint the whole shop and its two store rooms for {} euros."
    (tmp_path / "offer.txt").write_text(offer.format(900))
    watch(deck, {"folder": str(tmp_path), "user": ana.user_id})
    ana.once_read(files_of(ana, once_it_has="offer.txt")["offer.txt"])
    ana.add_file("offer as signed.txt", offer.format(900).encode())
    (tmp_path / "offer.txt").write_text(offer.format(1200))
    eventually(lambda: offer.format(1200) in {each["content"] for each in ana.memories()})
    eventually(lambda: not deck.sql("SELECT FROM watched_files WHERE to_compare"))
    assert len(ana.memories()) == 2
    watch(deck)


def test_doctor_names_what_keeps_files_out(deck, ana, tmp_path):
    folder, nobodys = tmp_path / "share", {"folder": str(tmp_path), "user": "no@example.com"}
    deck.configure({"limits": {"upload_mb": 1}})
    watch(deck, {"folder": str(folder), "user": ana.user_id}, nobodys)
    assert checks(deck) == [
        ("failed", f"{folder}: No such file or directory"),
        ("failed", f"{tmp_path}: No user has that e-mail address or id"),
    ]
    watch(deck, {"folder": str(folder), "user": ana.user_id}, {"folder": str(deck.home.folder)})
    eventually(lambda: "its own files" in checks(deck)[1][1])
    folder.mkdir()
    (folder / "large.txt").write_bytes(b"a" * (2**20 + 1))
    (folder / "small.txt").write_text("Some words.")
    assert files_of(ana, once_it_has="small.txt").keys() == {"small.txt"}
    eventually(lambda: checks(deck)[0][0] == "warning")
    assert "large.txt: " in checks(deck)[0][1]
    assert "upload_mb" in checks(deck)[0][1]
    watch(deck)
