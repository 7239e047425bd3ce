from whichfacts.models.journal import Journal


def test_a_cut_at_any_byte_loses_only_what_was_cut_and_appending_goes_on(tmp_path):
    path = tmp_path / "replies.jsonl"
    journal, ends = Journal(path), {}
    for key in "abc":
        journal.put(key, [f"é\n{key}", "stop"])
        ends[key] = path.stat().st_size
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        Journal(path).put("new", 1)
        kept = {key: [f"é\n{key}", "stop"] for key, end in ends.items() if end <= size}
        assert Journal(path).entries == kept | {"new": 1}


def test_a_forgotten_key_stays_forgotten(tmp_path):
    journal = Journal(tmp_path / "replies.jsonl")
    journal.put("a", 1)
    journal.put("a", None)
    assert Journal(journal.path).entries == {}
