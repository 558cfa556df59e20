"""Third-party clients, with only their address changed. Each is a program here, and runs in their own environment."""

import os
import subprocess
from pathlib import Path

import pytest
from serving import serving

HERE = Path(__file__).parent
PYTHON = HERE.parents[2] / "build" / "clients" / "bin" / "python"
WITHOUT_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "ORT_DISABLE_TELEMETRY": "1",
}

pytestmark = [
    pytest.mark.clients,
    pytest.mark.skipif(not PYTHON.exists(), reason="needs the clients' environment: scripts/install-clients makes it"),
]


def run_client(client, server):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | WITHOUT_TELEMETRY
    environment |= {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": f"{server.url}/v1"}
    refused = sum(server.metric("http_requests_total", status=status) for status in ("400", "500"))
    done = subprocess.run([PYTHON, HERE / f"with_{client}.py"], env=environment, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr[-6000:]
    assert sum(server.metric("http_requests_total", status=status) for status in ("400", "500")) == refused


@pytest.mark.parametrize("client", ["pipecat", "livekit", "openai_agents", "langchain", "home_assistant"])
def test_a_client_works_with_its_defaults(assistant, client):
    run_client(client, assistant)


def test_langchain_retrieves_with_its_default_embeddings(minilm_folder, monkeypatch):
    (vocabularies,) = PYTHON.parents[1].glob("lib/python3.??/site-packages/llama_index/core/_static/tiktoken_cache")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabularies))
    with serving("--embedding", minilm_folder) as server:
        run_client("langchain_retrieval", server)
