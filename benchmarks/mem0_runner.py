"""mem0 as a baseline. This file runs in mem0's own environment, so it imports nothing of Tsuzuki.

It reads a JSON list of `{texts, queries, limit}`, one a customer, and prints for each the rank
order of the texts for every query, with the CPU seconds that each search took.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import Any

# The file that Tsuzuki uses by default, so that neither side has the better or the faster model.
_MODEL, _MODEL_FILE, _DIMENSIONS = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", 384


def run_mem0(python: str, customers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Run this file with the interpreter of an environment that holds mem0."""
    with tempfile.TemporaryDirectory(prefix="mem0-") as folder:
        # mem0 builds a language model's client at the start, but `infer=False` never calls it.
        settings = {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder, "OPENAI_API_KEY": "unused"}
        done = subprocess.run(
            [python, "-P", __file__, folder],
            input=json.dumps(customers),
            env=os.environ | settings | {"OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    return json.loads(done.stdout.splitlines()[-1])


def _load_models(folder: str) -> tuple[Any, Any]:
    from fastembed import SparseTextEmbedding, TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from spacy.lang.en.stop_words import STOP_WORDS

    source = ModelSource(hf=_MODEL)
    TextEmbedding.add_custom_model(_MODEL, PoolingType.MEAN, True, source, _DIMENSIONS, _MODEL_FILE)
    dense = TextEmbedding(_MODEL, threads=1)
    # Tsuzuki doesn't pad a query to a fixed length, so mem0 isn't made to either.
    dense.model.tokenizer.no_padding()
    # Left to itself, mem0 turns BM25 off where its stop words can't be downloaded.
    words = SparseTextEmbedding("Qdrant/bm25", stopwords=STOP_WORDS, specific_model_path=folder)
    return dense, words


def _measure(
    folder: str, models: tuple[Any, Any], texts: list[str], queries: list[str], limit: int
) -> dict[str, Any]:
    from mem0 import Memory

    store = {"path": folder, "embedding_model_dims": _DIMENSIONS}
    memory = Memory.from_config(
        {
            "embedder": {"provider": "fastembed", "config": {"model": _MODEL}},
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": ":memory:",
        }
    )
    memory.embedding_model.dense_model, memory.vector_store._bm25_encoder = models
    for number, text in enumerate(texts):
        memory.add(text, user_id="customer", infer=False, metadata={"number": number})
    asked = {"filters": {"user_id": "customer"}, "top_k": limit}
    explained = memory.search(max(texts, key=len), explain=True, **asked)["results"]
    if not any(each["score_details"]["bm25_score"] for each in explained):
        sys.exit("mem0's BM25 is off, which would make the comparison unfair")
    ranks, seconds = [], []
    for query in queries:
        started = time.process_time()
        results = memory.search(query, **asked)["results"]
        seconds.append(time.process_time() - started)
        ranks.append([each["metadata"]["number"] for each in results])
    memory.vector_store.client.close()
    return {"ranks": ranks, "seconds": seconds}


if __name__ == "__main__":
    models = _load_models(sys.argv[1])
    customers = enumerate(json.load(sys.stdin))
    print(json.dumps([_measure(f"{sys.argv[1]}/{at}", models, **each) for at, each in customers]))
