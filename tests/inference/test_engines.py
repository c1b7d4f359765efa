import subprocess
import sys

import pytest

from inference.engines import (
    ModelChoice,
    check_choice,
    default_context_tokens,
    default_instructions,
    engine_for,
)
from tests.support.needs import ROOT
from tests.support.replies import reply

URL = "http://127.0.0.1:9/v1"


@pytest.fixture(autouse=True)
def _no_keys(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI", "OLLAMA"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
    monkeypatch.delenv("TSUZUKI_MODEL_KEY", raising=False)


@pytest.mark.parametrize(
    "choice",
    [
        ModelChoice("builtin"),
        ModelChoice("ollama:qwen3:8b"),
        ModelChoice("compatible:org/model", "http://[::1]:8080/v1"),
        ModelChoice("anthropic:claude", api_key="key\n"),
        ModelChoice("openai:local", URL, api_key=""),
    ],
)
def test_a_sound_choice_passes(choice):
    assert check_choice(choice) is None


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (ModelChoice("gpt-4o"), "Unknown model provider 'gpt-4o'"),
        (ModelChoice(""), "Unknown model provider"),
        (ModelChoice("ollama"), "as in ollama:NAME"),
        (ModelChoice("ollama: qwen3"), "as in ollama:NAME"),
        (ModelChoice("compatible:m"), "needs its server's URL"),
        (ModelChoice("compatible:m", "localhost:8080"), "must look like http://"),
        (ModelChoice("compatible:m", "http://localhost:eighty"), "must look like http://"),
        (ModelChoice("compatible:m", "http://[::1"), "must look like http://"),
        (ModelChoice("compatible:m", "http://me:hush@localhost"), "can't hold a password"),
        (ModelChoice("compatible:m", URL, "two\nlines"), "line break"),
        (ModelChoice("openai:m", URL), "set OPENAI_API_KEY"),
        (ModelChoice("anthropic:m", api_key=""), "set ANTHROPIC_API_KEY"),
        (ModelChoice("google:m"), "set GOOGLE_API_KEY"),
    ],
)
def test_a_bad_choice_is_told_what_to_mend(choice, message):
    with pytest.raises(ValueError, match=message):
        check_choice(choice)


@pytest.mark.parametrize("value", ["soon", "0", "nan"])
def test_a_bad_timeout_is_named(monkeypatch, value):
    monkeypatch.setenv("TSUZUKI_MODEL_TIMEOUT", value)
    with pytest.raises(ValueError, match="TSUZUKI_MODEL_TIMEOUT"):
        check_choice(ModelChoice("compatible:m", URL))


def test_a_choice_does_not_print_its_key():
    assert (
        repr(ModelChoice("openai:m", URL, "hush")) == f"ModelChoice(name='openai:m', url='{URL}')"
    )


def test_ollama_gets_the_smaller_budget():
    assert default_context_tokens("ollama:qwen3") == 4096
    assert default_context_tokens("compatible:ollama") == 16_000


def test_the_default_instructions_name_the_tools():
    for tool in ("search_knowledge", "recall_facts", "request_human"):
        assert tool in default_instructions()


def test_a_choice_always_gives_the_same_engine():
    for choice in (ModelChoice("builtin"), ModelChoice("compatible:m", URL)):
        assert engine_for(choice, None) is engine_for(choice, None)
        assert engine_for(choice, None).name == choice.name


def test_a_compatible_server_gets_its_own_key_and_never_openais(model_server, monkeypatch):
    def key_sent(api_key=None):
        reply(engine_for(ModelChoice("compatible:m", model_server.url, api_key), None))
        return model_server.received[-1].headers.get("authorization")

    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    assert key_sent() is None
    monkeypatch.setenv("TSUZUKI_MODEL_KEY", "from-the-environment")
    assert key_sent() == "Bearer from-the-environment"
    assert key_sent("from-the-site") == "Bearer from-the-site"
    assert key_sent("") is None


def test_an_ollama_url_needs_no_path(model_server):
    reply(engine_for(ModelChoice("ollama:m", model_server.origin), None))

    assert model_server.received[0].path == "/v1/chat/completions"


def test_only_the_provider_in_use_is_imported():
    program = f"""
import sys
from inference.engines import ModelChoice, check_choice, engine_for
def loaded():
    print([name for name in ("pydantic_ai", "openai", "anthropic", "google.genai")
           if name in sys.modules])
check_choice(ModelChoice("anthropic:m", "{URL}", "key"))
engine_for(ModelChoice("builtin"), None)
loaded()
engine_for(ModelChoice("compatible:m", "{URL}"), None)
loaded()
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)

    assert printed.splitlines() == ["[]", "['pydantic_ai', 'openai']"]
