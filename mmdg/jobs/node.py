"""Training on several GPUs of one machine.

Rank 0 does the whole job. The other ranks only train what it sends them. In between they wait on a Unix
socket and in no process group, so nothing times out, and each side learns at once if the other has died.
"""

import hashlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple, NoReturn, TypeVar
from unittest.mock import patch

import torch
from mmengine import Config
from mmengine.hooks import Hook
from torch import distributed
from torch.distributed import distributed_c10d

from ..config import import_modules, other_imports
from ..errors import MmdgError, OutOfRoom, one_line
from .predict.ranks import own_device, rank_and_count
from .training import train

Result = TypeVar("Result")

_JOINING_SECONDS = 900
_GRACE_SECONDS = 30
_LONGEST_WAIT = timedelta(hours=6)  # in a collective, as for a rank whose share of the labelling is slower
_FOLLOWER = (
    "import sys; sys.path[:] = sys.argv[3:]; from mmdg.jobs.node import Connection, follow; "
    "follow(Connection(int(sys.argv[1])), int(sys.argv[2]))"
)


class _Order(NamedTuple):
    config: Config
    work_dir: Path
    store: str
    """The file at which the ranks meet."""
    ranks: int
    threads: int


class Node:
    """Rank 0's hold on the other ranks, if there are any."""

    def __init__(self, links: dict[Connection, int], threads: int) -> None:
        self.ranks, self._links, self._threads = len(links) + 1, links, threads
        self._failure: MmdgError | None = None

    def train(self, config: Config, work_dir: Path, *hooks: Hook) -> None:
        """On every rank. ``hooks`` are rank 0's. Another rank's error is raised here."""
        if not self._links:
            train(config, work_dir, *hooks)
            return
        ended = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(ended,), daemon=True)
        with tempfile.TemporaryDirectory() as folder:
            order = _Order(config, work_dir, f"{folder}/store", self.ranks, self._threads)
            self.send(order)
            self._hear_all()
            if self._failure:
                raise self._failure
            watcher.start()
            try:
                _train_rank(order, 0, *hooks)
            except Exception:
                watcher.join(2)  # a collective fails once a rank has gone, which is then the cause
                if self._failure:
                    raise self._failure from None
                raise
            finally:
                ended.set()
                if distributed.is_initialized():  # destroying it would wait for the pending collectives
                    # The torch beside a compiled mmcv cannot abort.
                    getattr(distributed_c10d, "_abort_process_group", distributed.destroy_process_group)()
            watcher.join()
        if self._failure:
            raise self._failure

    def send(self, message: object) -> None:
        for link in self._links:
            with suppress(OSError):  # hearing from it will say so
                link.send(message)

    def _hear_all(self) -> None:
        """Until each rank has answered, or one has failed."""
        silent = set(self._links)
        while silent and not self._failure:
            link: Any = wait(silent)[0]
            silent.remove(link)
            try:
                self._failure = link.recv()
            except (EOFError, OSError):
                self._failure = MmdgError(
                    f"Rank {self._links[link]} was killed, as happens when the machine runs out of memory. "
                    "Run the same command to go on."
                )

    def _watch(self, ended: threading.Event) -> None:
        """NCCL waits for a rank that has gone, and no exception can reach a thread that is inside it."""
        self._hear_all()
        if self._failure and not ended.wait(_GRACE_SECONDS):
            print(self._failure, file=sys.stderr, flush=True)
            os._exit(1)


def on_node(work: Callable[[Node], Result], gpus: int | None, out: Path) -> Result:
    """Do ``work`` once. The ranks are those of torchrun or ``srun``, or else ``gpus`` - 1 are started.

    A launcher's other ranks return rank 0's result. If any rank fails, rank 0 raises and they exit.
    """
    rank, launched = rank_and_count()
    local = int(os.environ.get("LOCAL_WORLD_SIZE", launched))
    is_one_machine = local == launched and os.environ.get("SLURM_STEP_NUM_NODES", "1") == "1"
    if rank:
        return follow(_connect(_address(out)), rank) if is_one_machine else sys.exit()
    if launched > 1 and not is_one_machine:
        raise MmdgError(
            "The ranks are on several machines, and `mmdg adapt` trains on one. Give the launcher one node."
        )
    with ExitStack() as stack:
        if launched > 1:
            links, threads = _accept(_address(out), launched), torch.get_num_threads()
            _require_gpus(launched if "RANK" in os.environ else 1)  # Slurm may show each task only its own
            if gpus not in (None, launched):
                raise MmdgError(f"--gpus is {gpus}, but the launcher started {launched} ranks. Leave it out.")
        else:
            _require_gpus(ranks := 1 if gpus is None else gpus)
            links = {stack.enter_context(_started(rank)): rank for rank in range(1, ranks)}
            threads = max(torch.get_num_threads() // ranks, 1)
        node = Node(links, threads)
        stack.callback(node.send, None)
        result = work(node)
        if launched > 1:
            node.send([result])
        return result


def follow(link: Connection, rank: int) -> Any:
    """Train what rank 0 sends, until it sends its result in a list."""
    messages: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        try:
            while isinstance(message := link.recv(), _Order):
                messages.put(message)
        except (EOFError, OSError):
            _leave()
        except Exception as error:
            _leave(link, MmdgError(f"Rank {rank} cannot read the config. {one_line(error)}"))
        messages.put(message or _leave())

    threading.Thread(target=listen, daemon=True).start()
    try:
        while isinstance(order := messages.get(), _Order):
            import_modules(other_imports(order.config))
            own_device(None)
            link.send(None)
            _train_rank(order, rank)
            link.send(None)
    except OutOfRoom as error:
        _leave(link, error)
    except MmdgError as error:
        _leave(link, MmdgError(str(error)))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        _leave(link, MmdgError(f"Rank {rank} failed ({frame.filename}:{frame.lineno}). {one_line(error)}"))
    except KeyboardInterrupt:
        _leave()
    return order[0]


def _leave(link: Connection | None = None, error: MmdgError | None = None) -> NoReturn:
    """With status 0, or the launcher would kill rank 0 before that has given the message."""
    if link is not None:
        with suppress(OSError):
            link.send(error)
    os._exit(0)


def _train_rank(order: _Order, rank: int, *hooks: Hook) -> None:
    device, threads, loopback = own_device(None), torch.get_num_threads(), socket.if_indextoname(1)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    with patch.dict(os.environ, GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback):
        distributed.init_process_group(
            "nccl" if device.type == "cuda" else "gloo",
            store=distributed.FileStore(order.store, order.ranks),
            timeout=_LONGEST_WAIT,
            world_size=order.ranks,
            rank=rank,
        )
        torch.set_num_threads(order.threads)
        try:
            train(order.config, order.work_dir, *hooks)
            distributed.barrier()
        finally:
            torch.set_num_threads(threads)
        distributed.destroy_process_group()


def _require_gpus(ranks: int) -> None:
    if ranks < 1:
        raise MmdgError(f"--gpus must be 1 or more, not {ranks}.")
    if torch.cuda.is_available() and ranks > (found := torch.cuda.device_count()):
        raise MmdgError(
            f"{ranks} ranks need a GPU each, and torch sees {found}. Ask for fewer, or check "
            "CUDA_VISIBLE_DEVICES."
        )


@contextmanager
def _started(rank: int) -> Iterator[Connection]:
    """In a session of its own, so that Ctrl-C reaches rank 0 alone."""
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-W", "ignore", "-c", _FOLLOWER, str(theirs.fileno()), str(rank), *sys.path],
            env=os.environ | {"LOCAL_RANK": str(rank)},
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    try:
        yield ours
    finally:
        process.kill()
        process.wait()


def _address(out: Path) -> Path:
    """The same for the ranks of one launch. They unpickle what they read there, so it is the user's alone."""
    folder = Path(tempfile.gettempdir(), f"mmdg-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise MmdgError(f"The ranks meet in {folder}, which others can use. Remove it, or set TMPDIR.")
    launch = [str(out), *map(os.environ.get, ("MASTER_PORT", "SLURM_JOB_ID", "SLURM_STEP_ID"))]
    return folder / hashlib.sha256(ascii(launch).encode()).hexdigest()[:12]


def _accept(address: Path, ranks: int) -> dict[Connection, int]:
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(address))
        server.listen(ranks)
        server.settimeout(_JOINING_SECONDS)
        try:
            links = [Connection(server.accept()[0].detach()) for _ in range(1, ranks)]
        except TimeoutError:
            raise MmdgError(
                f"Not all of the {ranks} ranks have joined. Each must run the same command, on one machine."
            ) from None
        finally:
            address.unlink()
    return {link: link.recv() for link in links}


def _connect(address: Path) -> Connection:
    for _ in range(10 * _JOINING_SECONDS):
        with socket.socket(socket.AF_UNIX) as client, suppress(FileNotFoundError, ConnectionRefusedError):
            client.connect(str(address))
            link = Connection(client.detach())
            link.send(rank_and_count()[0])
            return link
        time.sleep(0.1)
    raise MmdgError("Rank 0 has not started. Each rank must run the same command, on one machine.")
