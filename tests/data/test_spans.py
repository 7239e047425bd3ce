"""One run of a pipeline, as each tracer exports it, is the same problem."""

import json

import pandas as pd
import pytest

from whichfacts.core.errors import InputError
from whichfacts.core.prompts import render, turns
from whichfacts.data.load import DataSpec, load_corpus

ASKED, REPLY = "Where does Bo live?", "Bo lives in Oslo."
FOUND = ["Cy sails to Bergen in May.", "Bo has a home in Oslo.", "Ada tutors Bo on Mondays."]
USED = FOUND[:0:-1]
SENT = [("system", "Be brief."), ("user", "Notes:\n{}\n\n{}\n\nQ: {}".format(*USED, ASKED))]


def chat(said):
    return [{"role": role, "content": words} for role, words in said]


def run(reply=REPLY, sent=SENT):
    """Each step's kind, input and output. One call rewrites the question, and one grades."""
    return [
        ("chain", ASKED, reply),
        ("llm", [("user", f"Reword: {ASKED}")], "home of Bo"),
        ("retriever", "home of Bo", FOUND),
        ("llm", sent, reply),
        ("llm", [("user", f"Is {reply} in this?\n" + "\n".join(FOUND))], "yes"),
    ]


def openinference(kind, given, returned):
    attributes = {"openinference.span.kind": kind.upper()}
    if kind == "llm":
        for way, said in (("input", given), ("output", [("assistant", returned)])):
            for at, (role, words) in enumerate(said):
                attributes[f"llm.{way}_messages.{at}.message.role"] = role
                attributes[f"llm.{way}_messages.{at}.message.content"] = words
        return attributes
    if kind == "retriever":
        found = {f"retrieval.documents.{at}.document.content": t for at, t in enumerate(returned)}
        return attributes | found | {"input.value": given}
    return attributes | {"input.value": json.dumps({"query": given}), "output.value": returned}


def gen_ai(kind, given, returned):
    def parts(said):
        return json.dumps([{"role": r, "parts": [{"type": "text", "content": t}]} for r, t in said])

    if kind == "retriever":
        documents = json.dumps([{"id": "d", "score": 1, "content": words} for words in returned])
        return {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": documents}
    said = given if kind == "llm" else [("user", given)]
    system = [{"type": "text", "content": words} for role, words in said if role == "system"]
    return {
        "gen_ai.operation.name": "chat" if kind == "llm" else "invoke_agent",
        "gen_ai.system_instructions": json.dumps(system),
        "gen_ai.input.messages": parts(turn for turn in said if turn[0] != "system"),
        "gen_ai.output.messages": parts([("assistant", returned)]),
    }


def otlp(attributes_of):
    def export(trace, steps):
        spans = [
            {
                "traceId": trace,
                "spanId": f"s{at}",
                "parentSpanId": "s0" if at else "",
                "startTimeUnixNano": str(10**18 + at),
                "attributes": [
                    {"key": key, "value": {"stringValue": value}}
                    for key, value in attributes_of(*step).items()
                ],
            }
            for at, step in enumerate(steps)
        ]
        return [{"resourceSpans": [{"scopeSpans": [{"spans": spans[::-1]}]}]}]

    return export


def phoenix(trace, steps):
    rows = []
    for at, (kind, given, returned) in enumerate(steps):
        row = {"context.trace_id": trace, "context.span_id": f"s{at}", "span_kind": kind.upper()}
        row |= {"parent_id": "s0" if at else None, "start_time": f"2026-01-01 00:00:0{at}"}
        if kind == "llm":
            for way, said in (("input", given), ("output", [("assistant", returned)])):
                messages = [{"message.role": r, "message.content": t} for r, t in said]
                row[f"attributes.llm.{way}_messages"] = messages
        elif kind == "retriever":
            row["attributes.retrieval.documents"] = [{"document.content": t} for t in returned]
        else:
            row |= {"attributes.input.value": given, "attributes.output.value": returned}
        rows.append(row)
    return rows


def observations(trace, steps):
    return [
        {
            "id": f"s{at}",
            "traceId": trace,
            "parentObservationId": "s0" if at else None,
            "startTime": f"2026-01-01T00:00:0{at}Z",
            "type": "GENERATION" if kind == "llm" else "SPAN",
            "name": kind,
            "input": json.dumps(chat(given) if kind == "llm" else {"args": [given], "kwargs": {}}),
            "output": json.dumps(chat([("assistant", returned)])[0] if kind == "llm" else returned),
        }
        for at, (kind, given, returned) in enumerate(steps)
    ]


def langfuse_trace(trace, steps):
    (_, given, returned), rest = steps[0], observations(trace, steps)[1:]
    rest = [own | {"parentObservationId": None} for own in rest]
    return [{"trace": {"id": trace, "input": given, "output": returned}, "observations": rest}]


def langsmith(trace, steps):
    runs = []
    for at, (kind, given, returned) in enumerate(steps):
        inputs, outputs = {"question": given}, {"output": returned}
        if kind == "llm":
            kwargs = [{"type": role.replace("user", "human"), "content": t} for role, t in given]
            inputs = {"messages": [[{"type": "constructor", "kwargs": own} for own in kwargs]]}
            outputs = {"generations": [[{"text": returned}]]}
        elif kind == "retriever":
            outputs = {"documents": [{"page_content": t, "type": "Document"} for t in returned]}
        runs.append(
            {
                "id": f"s{at}",
                "trace_id": trace,
                "run_type": kind,
                "start_time": f"2026-01-0{at + 1}",
            }
            | {"parent_run_id": "s0" if at else None, "inputs": inputs, "outputs": outputs}
            | {"extra": {"metadata": {"city": "Oslo"}}}
        )
    return runs


def nested_runs(trace, steps):
    root, *children = langsmith(trace, steps)
    return [root | {"child_runs": children}]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


EXPORTS = [
    *(("spans.jsonl", own) for own in (otlp(openinference), otlp(gen_ai), langfuse_trace)),
    *(("spans.jsonl", own) for own in (phoenix, observations, langsmith, nested_runs)),
    *(("spans.csv", own) for own in (phoenix, observations, langsmith)),
    ("spans.parquet", phoenix),
]


@pytest.mark.parametrize(("name", "export"), EXPORTS)
def test_a_trace_is_its_question_request_reply_and_the_documents_that_were_sent(load, name, export):
    cut_short = [("user", f"{FOUND[0][:12]}\n{ASKED}")]
    records = export("t1", run()) + export("t2", run()[:3:2]) + export("t3", run(sent=cut_short))
    frame = pd.DataFrame(records)
    writers = {"spans.csv": frame.to_csv, "spans.parquet": frame.to_parquet}
    corpus = load(name, writers[name]() if name in writers else lines(records))
    (problem,) = corpus.problems
    assert (problem.id, problem.question, problem.response) == ("t1", ASKED, REPLY)
    assert [fact.description for fact in problem.facts] == USED
    assert turns(render("", problem, problem.facts)) == SENT
    assert corpus.notes[1].endswith(
        "read 1 of 3 traces. Left out 1, as no request to a model is recorded: t2. Left out 1, as "
        "the request that answered holds no retrieved document word for word: t3."
    )


def test_a_field_reaches_into_the_root_span(load):
    field = "answers=root.extra.metadata.city"
    corpus = load("runs.jsonl", lines(langsmith("t1", run())), field=field)
    assert corpus.problems[0].answers == ("Oslo",)


def test_a_folder_with_one_export_is_that_export(write):
    write("export/LICENSE", "None.")
    path = write("export/runs.jsonl", lines(langsmith("t1", run())))
    assert load_corpus(DataSpec(path.rpartition("/")[0])).origin["source"] == path


def test_an_export_without_a_usable_trace_says_why(load):
    with pytest.raises(InputError, match=r"read 0 of 1 traces\. Left out 1, as no request"):
        load("runs.jsonl", lines(langsmith("t1", run()[:1])))


def test_a_table_that_only_names_its_traces_is_no_export(load):
    row = {"trace_id": "t1", "start_time": "now", "input": ASKED, "retrieved_contexts": FOUND}
    assert len(load("log.jsonl", lines([row])).problems[0].facts) == 3
