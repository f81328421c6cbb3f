"""The commands that start programs keep to one set of rules for signals."""

import fcntl
import os
import select
import signal
import subprocess
import sys
import termios
import time

import pytest

pytestmark = pytest.mark.plain_build
STOPS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]
# Names the signals that come, even ignored ones, until SIGTERM. Then it exits with 7.
LISTENER = f"""
import os, signal
stops = {list(map(int, STOPS))}
signal.pthread_sigmask(signal.SIG_BLOCK, stops)
print("ready", flush=True)
while (number := signal.sigwaitinfo(stops).si_signo) != signal.SIGTERM:
    print("got", number, flush=True)
os._exit(7)
"""


@pytest.fixture(params=["hostcann check", "hostcann launch -n 1", "msprof"])
def supervisor(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param.split()


def listen(supervisor, prepare=lambda: None, **options):
    def set_up():
        for number in STOPS:
            signal.signal(number, signal.SIG_DFL)
        prepare()

    command = [*supervisor, sys.executable, "-c", LISTENER]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=set_up, **options
    )
    assert process.stdout.readline().endswith("ready\n")
    return process


def finish(process):
    """The program hears of nothing more, and the command outlives it."""
    process.terminate()
    assert "got" not in process.communicate(timeout=30)[0]
    assert process.returncode > 0


def test_a_request_to_stop_is_passed_on(supervisor):
    process = listen(supervisor)
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        process.send_signal(number)
        assert process.stdout.readline().endswith(f"got {int(number)}\n")
    finish(process)


def test_a_signal_that_was_ignored_stays_so(supervisor):
    process = listen(supervisor, lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.send_signal(signal.SIGHUP)
    finish(process)


def test_the_terminals_interrupt_comes_once(supervisor):
    keyboard, terminal = os.openpty()
    process = listen(
        supervisor,
        lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        stdin=terminal,
        start_new_session=True,
    )
    # While the command is stopped, a second one cannot merge with the first.
    shares_the_terminal = "launch" not in supervisor
    if shares_the_terminal:
        process.send_signal(signal.SIGSTOP)
    os.write(keyboard, b"\x03")
    assert process.stdout.readline().endswith("got 2\n")
    process.send_signal(signal.SIGCONT)
    finish(process)
    os.close(keyboard)
    os.close(terminal)


def test_a_program_starts_with_the_signals_that_it_would_have_had(supervisor):
    def show(*prefix):
        def set_up():
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        command = [*prefix, "grep", "-E", "Sig(Ign|Blk)", "/proc/self/status"]
        result = subprocess.run(command, capture_output=True, text=True, preexec_fn=set_up)
        return [line.split()[-2:] for line in result.stdout.splitlines() if "Sig" in line]

    assert show(*supervisor) == show() != []


def test_the_status_is_a_shells(supervisor, tmp_path):
    def status_of(*command):
        return subprocess.run([*supervisor, *command], capture_output=True).returncode

    (tmp_path / "script").write_text("#!/no/such/interpreter")
    (tmp_path / "script").chmod(0o755)
    assert status_of("./script") == 127
    assert status_of("sh", "-c", "exit 5") == 5
    assert status_of("sh", "-c", "kill -USR1 $$") == 128 + signal.SIGUSR1


# One grandchild has a session of its own and no parent, and another has no environment.
FAMILY = "(setsid sleep 60 &); env -i /bin/sleep 60 & echo ready"


@pytest.mark.parametrize("ending", ["killed", "group killed", "finished"])
def test_nothing_is_left_however_the_command_ends(supervisor, tmp_path, ending):
    (tmp_path / "temporary").mkdir()
    reader, writer = os.pipe()  # every process of the family holds it open
    script = "(setsid sleep 60 &); echo ready" if ending == "finished" else f"{FAMILY}; wait"
    options = ["--wait=0"] if "check" in supervisor else []
    process = subprocess.Popen(
        [*supervisor, *options, "sh", "-c", script],
        env={**os.environ, "TMPDIR": str(tmp_path / "temporary")},
        stdout=subprocess.PIPE,
        pass_fds=[writer],
        start_new_session=True,
    )
    os.close(writer)
    assert process.stdout.readline().endswith(b"ready\n")
    if ending != "finished":
        os.kill(process.pid if ending == "killed" else -process.pid, signal.SIGKILL)
    process.communicate(timeout=30)

    assert select.select([reader], [], [], 30)[0], "a process is still running"
    os.close(reader)
    deadline = time.monotonic() + 30
    while os.listdir(tmp_path / "temporary"):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_nor_is_an_orphan_that_is_between_two_programs():
    reader, writer = os.pipe()
    command = ["hostcann", "check", "--wait=0", "sh", "-c", f"({'env ' * 50} sleep 60 &)"]
    for _ in range(30):
        subprocess.run(command, stdout=writer, stderr=subprocess.DEVNULL)
    os.close(writer)
    assert select.select([reader], [], [], 30)[0], "a process is still running"
    os.close(reader)
