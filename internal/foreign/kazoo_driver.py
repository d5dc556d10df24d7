"""kazoo behind the line protocol that process.go describes."""

import json
import os
import queue
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from kazoo.client import KazooClient
from kazoo.protocol.states import ZnodeStat
from kazoo.recipe.lock import Lock

Results = list[str] | None

client = KazooClient(sys.argv[1], timeout=60)
printing = threading.Lock()


class Contender:
    """One attempt at a lock or the lead."""

    def __init__(self) -> None:
        self.resign = threading.Event()
        self.gone = threading.Event()

    def run(self, number: str, kind: str, path: str, identifier: str) -> None:
        def hold() -> None:
            reply(number, "")
            self.resign.wait()

        try:
            if kind == "election":
                client.Election(path, identifier).run(hold)
            else:
                with make_lock(kind, path, identifier):
                    hold()
        except Exception as error:
            if not self.resign.is_set():
                reply(number, repr(error))
        finally:
            self.gone.set()

    def release(self) -> None:
        self.resign.set()
        self.gone.wait()


contenders: dict[str, Contender] = {}
kept_locks: dict[str, Lock] = {}
seen: defaultdict[str, queue.Queue[list[str]]] = defaultdict(queue.Queue)


def make_lock(kind: str, path: str, identifier: str) -> Lock:
    classes = {"mutex": client.Lock, "read": client.ReadLock, "write": client.WriteLock}
    return classes[kind](path, identifier)


def reply(*fields: str) -> None:
    with printing:
        print(json.dumps(fields), flush=True)


def as_results(data: bytes | None) -> list[str]:
    return [] if data is None else [data.decode()]


def use_kept_lock(path: str) -> None:
    """Takes and releases the one Lock object that a program keeps for path."""
    with kept_locks.setdefault(path, client.Lock(path)):
        pass


def watch(path: str) -> None:
    def changed(data: bytes | None, _stat: ZnodeStat | None) -> None:
        seen[path].put(as_results(data))

    client.DataWatch(path, changed)


def create(path: str, *value: str) -> None:
    """Without a value the node's data is null."""
    client.create(path, value[0].encode() if value else None, makepath=True)


def set_data(path: str, value: str) -> None:
    client.set(path, value.encode())


def delete(path: str) -> None:
    client.delete(path)


def take_lease(path: str) -> None:
    client.Semaphore(path).acquire()


VERBS: dict[str, Callable[..., Results]] = {
    "ping": lambda: None,
    "release": lambda handle: contenders.pop(handle).release(),
    "contenders": lambda path, _kind: client.Election(path).contenders(),
    "use-kept-lock": use_kept_lock,
    "take-lease": take_lease,
    "create": create,
    "set": set_data,
    "delete": delete,
    "get": lambda path: as_results(client.get(path)[0]),
    "children": lambda path: sorted(client.get_children(path)),
    "watch": watch,
    "next-change": lambda path: seen[path].get(),
}


def answer(number: str, verb: str, args: list[str]) -> None:
    try:
        reply(number, "", *(VERBS[verb](*args) or []))
    except Exception as error:
        reply(number, repr(error))


def main() -> None:
    client.start(timeout=60)
    for line in sys.stdin.buffer:
        number, verb, *args = json.loads(line)
        work = partial(answer, number, verb, args)
        if verb == "acquire":
            contenders[args[0]] = Contender()
            work = partial(contenders[args[0]].run, number, *args[1:])
        threading.Thread(target=work).start()
    client.stop()
    os._exit(0)  # some threads still wait for a lock or a change


main()
