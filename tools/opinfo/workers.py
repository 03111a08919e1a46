"""Shares the operators out among processes. One that dies or hangs costs only its operator."""

import faulthandler
import logging
import multiprocessing
import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from .verdicts import Finding, Settings, Verdict

_MOST_SECONDS_FOR_A_SAMPLE = 30


class Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        self.idle: queue.SimpleQueue[ProcessPoolExecutor] = queue.SimpleQueue()
        started = [_start() for _ in range(count)]
        # Asking each of them has them all load the database at once.
        answers = [each.submit(_names) for each in started]
        self.names = answers[0].result()
        for each in started:
            self.idle.put(each)

    def findings(self, names: Sequence[str], settings: Settings) -> Iterator[tuple[str, Finding]]:
        threads = ThreadPoolExecutor(self.count)
        try:
            asked = {threads.submit(self._ask, name, settings): name for name in names}
            yield from ((asked[each], each.result()) for each in as_completed(asked))
        finally:
            threads.shutdown(cancel_futures=True)

    def _ask(self, name: str, settings: Settings) -> Finding:
        worker = self.idle.get()
        try:
            return worker.submit(_judged, name, settings).result()
        except Exception as error:
            # A fault on a GPU spoils all that the process does there afterwards.
            worker.shutdown()
            worker = _start()
            return Finding(Verdict.FAILED, "it died or hung" if isinstance(error, BrokenProcessPool) else repr(error))
        finally:
            self.idle.put(worker)


def _start() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _names() -> list[str]:
    from .database import OPERATORS

    return list(OPERATORS)


def _judged(name: str, settings: Settings) -> Finding:
    import torch

    from .judge import judge

    # PyTorch logs a traceback for each call that it refuses.
    logging.disable()
    torch.set_num_threads(1)
    faulthandler.dump_traceback_later(_MOST_SECONDS_FOR_A_SAMPLE * (settings.samples + 1), exit=True)
    try:
        finding = judge(name, settings)
        if settings.device == "cuda":
            torch.cuda.synchronize()
        return finding
    finally:
        faulthandler.cancel_dump_traceback_later()
