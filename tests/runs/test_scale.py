"""Object stores and batch mode."""

import json

import boto3
import pytest
from moto.server import ThreadedMotoServer
from servers import ModelServer, Raw, echo, gemini_reply

from whichfacts.cli import main

SMALL = "--data", "demo", "--limit", "2", "--encoder", "none", "--experiment", "baseline"


@pytest.fixture
def bucket(monkeypatch):
    store = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    store.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{store.get_host_and_port()[1]}")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "loopback-only")
    yield boto3.resource("s3").create_bucket(Bucket="studies")
    store.stop()


def test_a_study_on_s3_resumes_on_another_machine(bucket, server, study, tmp_path, monkeypatch):
    remote = ["study", "--model", "vllm/planted", *SMALL, "--out", "s3://studies/one"]
    assert main(remote) == 0
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / "another machine"))
    assert main([*remote, "--matcher", "exact", "--condition", "sparse"]) == 0
    assert len(server.prompts) == 2 * 3 * 2

    study(*SMALL, "--matcher", "exact", "--condition", "sparse")
    stored = bucket.Object("one/trials.csv").get()["Body"].read()
    assert stored == (study.out / "trials.csv").read_bytes()
    assert main(["report", "s3://studies/one", "--out", str(tmp_path / "report")]) == 0
    assert stored == (tmp_path / "report/trials.csv").read_bytes()


class BatchServer(ModelServer):
    """Gemini's files and batches routes. A batch is done as soon as it is asked about."""

    def __init__(self):
        super().__init__()
        self.files = []

    def serve(self, path, content):
        if path.startswith("/upload"):
            return Raw({}, headers={"X-Goog-Upload-URL": f"{self.url}/content"})
        if path == "/content":
            self.files.append([json.loads(line) for line in content.splitlines()])
            name = f"files/{len(self.files) - 1}"
            return Raw({"file": {"name": name}}, headers={"X-Goog-Upload-Status": "final"})
        if ":batchGenerateContent" in path:
            source = json.loads(content)["batch"]["inputConfig"]["fileName"]
            return Raw({"name": source.replace("files", "batches")})
        number = int(path.partition(":")[0].rpartition("/")[2])
        if "/batches/" in path:
            done = {
                "state": "BATCH_STATE_SUCCEEDED",
                "output": {"responsesFile": f"files/{number}"},
            }
            return Raw({"name": f"batches/{number}", "metadata": done})
        return Raw("\n".join(map(self._result, self.files[number])))

    def _result(self, line):
        text = echo(line["request"]["contents"][0]["parts"][0]["text"])
        return json.dumps({"key": line["key"], "response": gemini_reply([{"text": text}]).body})


def test_gemini_runs_in_batch_mode(study, monkeypatch):
    server = BatchServer()
    monkeypatch.setenv("GOOGLE_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_API_KEY", "a-dummy-key")
    for wait in ("DEFAULT_BATCH_TICK", "DEFAULT_SEND_DELAY"):
        monkeypatch.setattr(f"inspect_ai.model._providers.util.batch.{wait}", 0.2)
    try:
        trials = study("--model", "gemini-2.5-flash", "--batch", *SMALL)
    finally:
        server.stop()
    assert sum(map(len, server.files)) == 2 * 2 * 2
    assert list(trials.loc[trials["condition"] == "full", "ktc"]) == [1] * 4
