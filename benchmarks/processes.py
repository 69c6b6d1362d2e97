"""Running a measurement in another process."""

import multiprocessing
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

from tensorbn.runtime.machine import cores

T = TypeVar("T")
U = TypeVar("U")

_held: Any = None
"""In a worker, the object that it holds."""


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function in a new interpreter, which has cached and compiled nothing."""
    with _process() as process:
        return process.submit(function, *arguments).result()


def yielded_within(
    seconds: float, generate: Callable[..., Iterable[T]], *arguments: Any
) -> tuple[list[T], str]:
    """What a generator yields in a new interpreter in so long, and why it did not end, if so."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_each, args=(sender, generate, *arguments))
    process.start()
    sender.close()
    found, deadline = [], time.monotonic() + seconds
    try:
        while receiver.poll(max(0, deadline - time.monotonic())):
            ended, item = receiver.recv()
            if ended:
                return found, item
            found.append(item)
        return found, f"It was stopped after {seconds} s."
    except EOFError:
        return found, "Its process died."
    finally:
        process.kill()
        process.join()


def _send_each(sender: Connection, generate: Callable[..., Iterable[T]], *arguments: Any) -> None:
    try:
        for item in generate(*arguments):
            sender.send((False, item))
        sender.send((True, ""))
    except Exception as error:
        sender.send((True, textwrap.shorten(f"{type(error).__name__}: {error}", 200)))


@contextmanager
def fresh_process_after(
    chore: Callable[[], U], function: Callable[..., T]
) -> Iterator[tuple[U, Callable[..., T]]]:
    """Do an untimed chore while a new interpreter imports a function, which saves seconds.

    Gives the chore's result, and a way to call the function there. The interpreter is idle by then.
    """
    with _process() as process:
        imported = process.submit(callable, function)
        result = chore()
        imported.result()
        yield result, lambda *arguments: process.submit(function, *arguments).result()


class Workers:
    """A process per core. Each holds an object, so that building it is apart from timing it."""

    def __init__(self) -> None:
        self._processes = [_process() for _ in range(cores())]

    def hold(self, build: Callable[..., object], *arguments: Any) -> None:
        """Have every worker hold `build(*arguments)`."""
        for future in [process.submit(_hold, build, *arguments) for process in self._processes]:
            future.result()

    def call(self, method: Callable[..., T], arguments: Sequence[tuple[Any, ...]]) -> list[T]:
        """Call a method of the held objects at once, in as many workers as there are tuples."""
        pairs = zip(self._processes[: len(arguments)], arguments, strict=True)
        futures = [process.submit(_call, method, *given) for process, given in pairs]
        return [future.result() for future in futures]

    def __len__(self) -> int:
        return len(self._processes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.shutdown(cancel_futures=True)


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _hold(build: Callable[..., object], *arguments: Any) -> None:
    global _held
    _held = build(*arguments)


def _call(method: Callable[..., T], *arguments: Any) -> T:
    return method(_held, *arguments)
