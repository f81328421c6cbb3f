"""Runs cases in forked children, since importing takes long and a crash must not end the run."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection

from compare import Case, Failure, device_is_usable, explain

CRASHED, HUNG = "crashed", "hung"
Runner = Callable[[Case], "Failure | None"]


def serve(cases: Iterable[Case], run: Runner, pipe: Connection, is_verbose: bool) -> None:
    """Sends each outcome, and whether this child can go on."""
    if not is_verbose:  # torch_npu prints its own warnings
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)

    for case in cases:
        try:
            failure = run(case)
        except Exception as error:  # in drawing the samples
            failure = explain(error)
        can_go_on = failure is None or device_is_usable()
        pipe.send((failure, can_go_on))
        if not can_go_on:
            return


@contextlib.contextmanager
def child(cases: Iterable[Case], run: Runner, is_verbose: bool) -> Iterator[Connection]:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=serve, args=(cases, run, sender, is_verbose))
    process.start()
    sender.close()
    try:
        yield receiver
    finally:
        process.kill()
        process.join()
        receiver.close()


def receive(pipe: Connection, timeout: float) -> tuple[Failure | None, bool]:
    if not pipe.poll(timeout):
        return Failure(HUNG, f"no result in {timeout:g} s"), False
    try:
        failure, can_go_on = pipe.recv()
    except EOFError:
        return Failure(CRASHED), False
    return failure, can_go_on


def run_all(
    cases: Iterable[Case], run: Runner, timeout: float, is_verbose: bool
) -> Iterator[tuple[Case, Failure | None]]:
    waiting = deque(cases)
    while waiting:
        with child(waiting, run, is_verbose) as pipe:
            can_go_on = True
            while waiting and can_go_on:
                failure, can_go_on = receive(pipe, timeout)
                yield waiting.popleft(), failure
