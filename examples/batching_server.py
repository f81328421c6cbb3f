"""A batching server for MiniLM embeddings, instrumented, with a load generator on loopback.

pip install numpy huggingface_hub 'tokenizers<1'
echo '{"enable": 1, "prof_dir": "trace"}' > tracing.json
SERVICE_PROF_CONFIG_PATH=tracing.json python batching_server.py --requests 200
msserviceprofiler parse --input-path trace --output-path report
"""

from __future__ import annotations

import argparse
import http.client
import itertools
import json
import queue
import random
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import numpy as np
import sentence_similarity as minilm
from huggingface_hub import hf_hub_download
from sentence_similarity import check
from tokenizers import Tokenizer

import acl
from ms_service_profiler import Level, Profiler, prof_step

BATCH, TOKENS = 4, 32
SENTENCES = ["A cat sleeps.", "Taxes are due on Monday.", "The tide comes in twice every day."]


@dataclass
class Job:
    rid: str
    rows: Any  # ids, mask and types
    embedding: Future[list[float]] = field(default_factory=Future)


def trace(domain: str, rid: object) -> Profiler:
    return Profiler(Level.INFO).domain(domain).res(rid)


class Engine:
    def __init__(self) -> None:
        check(acl.rt.set_device(0))
        self.waiting: queue.Queue[Job] = queue.Queue()
        self.model = minilm.load_model(BATCH, TOKENS)
        self.hidden = np.empty((BATCH, TOKENS, minilm.WIDTH), np.float32)
        self.inputs, self.input_pointers = minilm.make_dataset([BATCH * TOKENS * 8] * 3)
        self.outputs, (self.result,) = minilm.make_dataset([self.hidden.nbytes])

    def next_batch(self) -> tuple[list[Job], list[dict[str, object]]]:
        jobs = [self.waiting.get()]
        with Profiler(Level.INFO).domain("BatchSchedule").span_start("BatchSchedule") as span:
            while len(jobs) < BATCH and not self.waiting.empty():
                jobs.append(self.waiting.get())
            for job in jobs:
                trace("Request", job.rid).metric("queued", self.waiting.qsize()).event("Dequeue")
            members: list[dict[str, object]] = [{"rid": job.rid, "iter": 0} for job in jobs]
            span.res(members)
        return jobs, members

    def forward(self, jobs: list[Job]) -> None:
        rows = np.zeros((3, BATCH, TOKENS), np.int64)
        rows[:, : len(jobs)] = np.stack([job.rows for job in jobs], axis=1)
        for pointer, part in zip(self.input_pointers, rows):
            source, size = acl.util.numpy_to_ptr(part), part.nbytes
            check(acl.rt.memcpy(pointer, size, source, size, minilm.HOST_TO_DEVICE))
        with Profiler(Level.INFO).domain("ModelExecute").span_start("forward"):
            check(acl.mdl.execute(self.model, self.inputs, self.outputs))
        target, size = acl.util.numpy_to_ptr(self.hidden), self.hidden.nbytes
        check(acl.rt.memcpy(target, size, self.result, size, minilm.DEVICE_TO_HOST))

    def run(self) -> None:
        check(acl.rt.set_device(0))
        while True:
            jobs, members = self.next_batch()
            with trace("ModelExecute", members).span_start("modelExec"):
                self.forward(jobs)
            for job, hidden in zip(jobs, self.hidden):
                job.embedding.set_result(hidden[job.rows[1] == 1].mean(axis=0).tolist())
            prof_step()


def create_server(engine: Engine) -> ThreadingHTTPServer:
    tokenizer = Tokenizer.from_file(hf_hub_download(minilm.MODEL, "tokenizer.json"))
    tokenizer.enable_padding(length=TOKENS)
    tokenizer.enable_truncation(TOKENS)
    numbers = itertools.count()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            rid = f"request-{next(numbers)}"
            trace("Request", rid).event("httpReq")
            with trace("Request", rid).span_start("tokenize") as span:
                text = self.rfile.read(int(self.headers["Content-Length"])).decode()
                tokens = tokenizer.encode(text)
                span.metric("recvTokenSize", sum(tokens.attention_mask))
            job = Job(rid, np.array([tokens.ids, tokens.attention_mask, tokens.type_ids]))
            trace("Request", rid).event("Enqueue")
            engine.waiting.put(job)
            reply = json.dumps(job.embedding.result()).encode()
            trace("Request", rid).metric("replyTokenSize", 1).event("httpRes")
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(reply)

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def ask(port: int, seed: int) -> int:
    chance = random.Random(seed)
    time.sleep(chance.expovariate(50))
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/", chance.choice(SENTENCES))
    return len(json.load(connection.getresponse()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=100)
    parser.add_argument("--clients", type=int, default=6)
    options = parser.parse_args()
    check(acl.init())
    engine = Engine()
    server = create_server(engine)
    for work in (engine.run, server.serve_forever):
        threading.Thread(target=work, daemon=True).start()
    with ThreadPoolExecutor(options.clients) as clients:
        ports = [server.server_port] * options.requests
        widths = list(clients.map(ask, ports, itertools.count()))
    print(f"Served {len(widths)} embeddings of {set(widths)} numbers.")


if __name__ == "__main__":
    main()
