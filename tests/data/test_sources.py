"""A path leads to the file that the user meant, and its bytes to the text that they wrote."""

import gzip
import sys
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inspect_ai._util.path import chdir_python

from whichfacts.cli import main
from whichfacts.core.errors import InputError
from whichfacts.core.files import Source, read_text, user_path
from whichfacts.data.load import DataSpec, load_corpus, read_outputs

LEGACY = [
    ("cp1252", "Por que a capacidade não é recuperada após a formação?"),
    ("cp1252", "Miksi akun kapasiteetti heikkenee kylmässä säässä?"),
    ("cp1252", "Does a coating of 5 µm on the anode stop the loss of capacity at 25 °C?"),
    ("cp1251", "Почему ёмкость аккумулятора падает при низкой температуре?"),
    ("cp1253", "Γιατί πέφτει η χωρητικότητα της μπαταρίας στο κρύο;"),
    ("cp932", "なぜ電池の容量は低温で低下するのですか。その理由を説明してください。"),
    ("gb18030", "为什么电池的容量在低温下会下降。请说明其中的原因和解决方法。"),
    ("cp949", "왜 배터리 용량은 저온에서 감소합니까?"),
]


@pytest.mark.parametrize(("encoding", "question"), LEGACY)
def test_a_legacy_encoding_is_read_and_named(load, encoding, question):
    corpus = load("old.csv", f"question,component\n{question},anode\n".encode(encoding))
    assert corpus.problems[0].question == question
    assert f"read as {encoding}" in corpus.notes[1]
    assert "--encoding" in corpus.notes[1]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_after_a_long_plain_start_is_read(write, encoding):
    text = "a,b\n" * 300_000 + "café,b\n"
    assert read_text(write("late.csv", text.encode(encoding))) == text


LOOK_ALIKES = ["", "ID3", "~{<:Ky~}", "+ZeVnLIqe-", "\x1b$B", '<meta charset="cp1251">', "Ã©"]
CHARACTERS = st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(LOOK_ALIKES), st.text(CHARACTERS, max_size=20))
def test_valid_utf8_is_never_misread(start, rest):
    source = Source(Path("any.csv"))
    source.data = (start + rest).encode()
    assert (source.text, source.notes) == (start + rest, [])


def test_mixed_encodings_show_in_the_note_and_utf8_names_the_line(load):
    mixed = "question,component\nWhy the café?,a\n".encode() + b"Is it na\xefve?,b\n"
    assert "Ã©" in load("mixed.csv", mixed).notes[1]
    with pytest.raises(InputError, match="line 3: the bytes there are not utf-8"):
        load("mixed.csv", mixed, encoding="utf-8")


def test_a_gzip_past_the_limit_is_refused_without_being_held(write):
    mebibyte, limit = gzip.compress(b"a" * 2**20), 64 * 2**20
    source = Source(Path(write("line.jsonl.gz", mebibyte * 65)), limit=limit)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="more than the limit of 64 MiB"):
            _ = source.data
        assert tracemalloc.get_traced_memory()[1] < limit / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("step", ["gzip.GzipFile.read", "chardet.detect", "csv.reader"])
def test_what_does_not_fit_in_memory_is_refused(write, monkeypatch, capsys, step):
    def exhausted(*args, **keywords):
        raise MemoryError

    data = write("rows.csv.gz", gzip.compress(b"subject,relation,object\na,b,c\n"))
    monkeypatch.setattr(step, exhausted)
    assert main(["prune", "--data", data, "-k", "1"]) == 2
    assert "more than fits in the memory" in capsys.readouterr().err


GRAPHS = {
    "g.csv": "subject,relation,object\nMłyn,miele,mąka\n",
    "folder/edges.csv": "subject,relation,object\nMłyn,miele,mąka\n",
    "g.json": '[["Młyn", "miele", "mąka"]]',
    "g.ttl": "<urn:Młyn> <urn:miele> <urn:mąka> .",
    "g.graphml": '<graphml><graph><node id="Młyn"/><node id="mąka"/>'
    '<edge source="Młyn" target="mąka"/></graph></graphml>',
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_named_encoding_applies_to_the_data_the_graph_and_the_domain(write, tmp_path, name):
    write(name, GRAPHS[name].encode("cp1250"))
    data = write("q.csv", "treść\nCo robi Młyn?\n".encode("cp1250"))
    domain = write("d.toml", '[columns]\nquestion = "treść"'.encode("cp1250"))
    graph = str(tmp_path / Path(name).parts[0])
    corpus = load_corpus(DataSpec(data, graph, domain, encoding="cp1250"))
    assert [(f.subject, f.object) for f in corpus.problems[0].facts] == [("Młyn", "mąka")]
    assert not any("UTF-8" in note for note in corpus.notes)


def test_a_named_encoding_applies_to_outputs(write):
    path = write("out.csv", "triples,text\na | b | c,mąka\n".encode("cp1250"))
    assert read_outputs(path, encoding="cp1250")[0][0].text == "mąka"


def test_a_draft_loads_under_the_flags_that_made_it(write, tmp_path):
    data = write("rows.csv", "treść,część\nCo miele młyn?,mąka\n".encode("cp1250"))
    draft = str(tmp_path / "draft.toml")
    assert main(["domain", "--data", data, "--encoding", "cp1250", "--out", draft]) == 0
    (fact,) = load_corpus(DataSpec(data, domain=draft, encoding="cp1250")).problems[0].facts
    assert (fact.relation, fact.object) == ("has the część", "mąka")


@pytest.mark.parametrize("name", ["klingon", "hex", "a\0"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(InputError, match="Unknown encoding"):
        DataSpec(encoding=name)


@pytest.fixture
def project(write, tmp_path, monkeypatch):
    """The current folder, with the same file in it, above it and beside it."""
    for folder in (".", "project", "project/tasks", "stale"):
        write(f"{folder}/rows.csv", "")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def test_a_stale_pwd_is_ignored(project, monkeypatch):
    monkeypatch.setenv("PWD", str(project.parent / "stale"))
    monkeypatch.setattr(sys, "path", [str(project), *sys.path, ""])  # a script, and a notebook
    assert user_path("rows.csv") == project / "rows.csv"


@pytest.mark.parametrize("shell", ["project", "elsewhere"])
@pytest.mark.parametrize("folder", ["tasks", "{}/tasks"])  # relative for `file.py@name`
def test_inside_a_task_paths_start_where_the_command_ran(project, monkeypatch, shell, folder):
    monkeypatch.setenv("PWD", str(project.parent / shell))
    with chdir_python(folder.format(project)):
        sys.path.append("/added/by/a/plugin")
        assert user_path("rows.csv") == project / "rows.csv"
