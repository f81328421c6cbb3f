"""Starting ranks as processes, on this host or on hosts made of network namespaces."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

ENVIRONMENT = {
    **os.environ,
    "PYTHONPATH": f"{Path(__file__).parents[1]}:{os.environ['PYTHONPATH']}",
    "OPENBLAS_NUM_THREADS": "1",
}


def rank_command(source):
    return [
        sys.executable,
        "-u",
        "-c",
        "from support.hccl_rank import *\n" + textwrap.dedent(source),
    ]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def table_for(servers):
    """`servers` maps each address to its ranks."""
    entries = [
        {
            "server_id": address,
            "device": [{"device_id": str(i), "rank_id": str(r)} for i, r in enumerate(ranks)],
        }
        for address, ranks in servers.items()
    ]
    return {"version": "1.0", "server_count": str(len(entries)), "server_list": entries}


class Network:
    """Hosts 10.77.0.1 and up, on a bridge in a namespace of its own."""

    def __init__(self, stack, count):
        self.stack = stack
        self.switch = self.hold(["unshare", "--map-root-user"])
        self.run(self.switch, "link add br0 type bridge", "link set br0 up")
        self.hosts = [self.hold([*self.enter(self.switch), "unshare"]) for _ in range(count)]
        for i, host in enumerate(self.hosts):
            pair = f"link add port{i} type veth peer name eth0 netns {host}"
            self.run(self.switch, pair, f"link set port{i} master br0 up")
            address = f"address add {self.address(i)}/24 dev eth0"
            self.run(host, address, "link set eth0 up", "link set lo up")

    @staticmethod
    def address(index):
        return f"10.77.0.{index + 1}"

    @staticmethod
    def enter(pid):
        return ["nsenter", f"--target={pid}", "--user", "--net", "--preserve-credentials"]

    def hold(self, unshare):
        command, pipe = [*unshare, "--net", "sh", "-c", "echo; exec cat"], subprocess.PIPE
        holder = self.stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
        self.stack.callback(holder.kill)
        if not holder.stdout.readline():
            pytest.skip("this machine does not allow network namespaces")
        return holder.pid

    def run(self, pid, *commands):
        script = "\n".join(commands)
        subprocess.run([*self.enter(pid), "ip", "-batch", "-"], input=script, text=True, check=True)

    def bytes_sent(self, index):
        lines = Path(f"/proc/{self.hosts[index]}/net/dev").read_text().splitlines()
        return next(int(line.split()[9]) for line in lines if "eth0:" in line)


class Job(contextlib.ExitStack):
    """`hosts` has each rank's host. With only one host, no namespace is used."""

    def __init__(self, folder, hosts, **variables):
        super().__init__()
        self.hosts, self.ranks = hosts, {}
        self.network = Network(self, max(hosts) + 1) if max(hosts) else None
        servers = {}
        for rank, host in enumerate(hosts):
            servers.setdefault(Network.address(host), []).append(rank)
        folder.mkdir(exist_ok=True)
        (folder / "table.json").write_text(json.dumps(table_for(servers)))
        self.folder = folder
        self.variables = {
            "RANK_TABLE_FILE": folder / "table.json",
            "RANK_SIZE": len(hosts),
            "HCCL_IF_BASE_PORT": free_port(),
            "HCCL_EXEC_TIMEOUT": 120,
            **({"HOSTCANN_JOB": secrets.token_hex(16)} if len(servers) > 1 else {}),
            **variables,
        }

    def start(self, source, ranks=None):
        for rank in range(len(self.hosts)) if ranks is None else ranks:
            enter = self.network.enter(self.network.hosts[self.hosts[rank]]) if self.network else []
            variables = {k: str(v) for k, v in {**self.variables, "RANK_ID": rank}.items()}
            process = subprocess.Popen(
                [*enter, *rank_command(source)],
                env={**ENVIRONMENT, **variables},
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            self.ranks[rank] = self.enter_context(process)
            self.callback(process.kill)
        return self

    def await_line(self):
        return [process.stdout.readline().strip() for process in self.ranks.values()]

    def outputs(self, ranks=None, succeed=True):
        deadline, chosen = time.monotonic() + 280, [self.ranks[r] for r in ranks or self.ranks]
        texts = [p.communicate(timeout=deadline - time.monotonic())[0].strip() for p in chosen]
        assert [p.returncode for p in chosen] == [int(not succeed)] * len(chosen), texts
        return texts
