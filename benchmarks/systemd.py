"""The service under a real systemd, which runs as process 1 of a bubblewrap sandbox. Takes root.

The sandbox has its own /etc, /var, /home, network and control group. In it an ordinary user starts an
emulator and writes a config, and root runs `service install`. Then one of the daemon's threads is frozen
with ptrace while the others run on, with the watchdog shortened to 10 s. Last, the unit is stopped.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks import Figure
from tests.support.broker import wait_until

LONG = True

CHECKOUT = Path(__file__).resolve().parents[1]
PYTHON = shlex.quote(sys.executable)
MODEWATCH = f"env PYTHONPATH={shlex.quote(str(CHECKOUT))} {PYTHON} -m edge"
CONFIG = """site = "trial"
[[device]]
name = "deck"
port = "sensor"
[tracking]
modes_hz = [9.4, 11.8]
window = "4s"
[mqtt]
url = "mqtt://127.0.0.1:1883"
"""
FREEZE = """import ctypes, sys, time
for request in (0x4206, 0x4207):  # PTRACE_SEIZE, PTRACE_INTERRUPT
    assert not ctypes.CDLL(None).ptrace(request, int(sys.argv[1]), 0, 0)
time.sleep(20)
"""


class Sandbox:
    def __init__(self, pid: int) -> None:
        self._pid = pid

    def run(self, script: str, user: str = "root", check: bool = True) -> str:
        enter = ["nsenter", "--all", "--root", "--wd", f"--target={self._pid}"]
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env"]
        command = [*enter, *become, "sh", "-ec", f"cd /home/tech/site; {script}"]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if check and done.returncode:
            raise RuntimeError(f"{script}\n{done.stdout}{done.stderr}")
        return done.stdout.strip()

    def unit(self, name: str) -> str:
        return self.run(f"systemctl show --value -p {name} modewatch")


def lay_out(folder: Path) -> None:
    """An /etc with two users, and no units but the journal's, so that nothing else boots."""
    units = folder / "etc/systemd/system"
    for path in (units, folder / "var/tmp", folder / "home/tech/site"):
        path.mkdir(parents=True)
    for name in ("sysinit", "basic", "multi-user", "shutdown"):
        wants = "Wants=systemd-journald.socket\n" if name == "multi-user" else ""
        (units / f"{name}.target").write_text(f"[Unit]\nDefaultDependencies=no\n{wants}")
    for name in ("systemd-journald.socket", "systemd-journald.service"):
        shutil.copy(Path("/usr/lib/systemd/system", name), units)
    shutil.copy("/etc/ld.so.cache", folder / "etc")
    (folder / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\ntech:x:1000:1000::/home/tech:/bin/sh\n")
    (folder / "etc/group").write_text("root:x:0:\ntech:x:1000:\n")
    (folder / "etc/machine-id").write_text(f"{1:032x}\n")
    (folder / "home/tech/site/modewatch.toml").write_text(CONFIG)
    subprocess.run(["chown", "-R", "1000:1000", folder / "home/tech"], check=True)
    (folder / "home/tech").chmod(0o700)


@contextmanager
def sandbox(folder: Path) -> Iterator[Sandbox]:
    lay_out(folder)
    mount = next(part.mountpoint for part in psutil.disk_partitions(all=True) if part.fstype == "cgroup2")
    own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[1]
    group = Path(mount, own, f"modewatch-trial-{os.getpid()}")
    group.mkdir()
    command = shlex.split("bwrap --die-with-parent --as-pid-1 --new-session --clearenv --cap-add ALL")
    command += [f"--unshare-{kind}" for kind in ("pid", "net", "ipc", "uts", "cgroup")]
    for capability in (
        "SYS_BOOT",
        "SYS_MODULE",
        "SYS_TIME",
        "SYS_RAWIO",
        "SYSLOG",
        "AUDIT_CONTROL",
        "AUDIT_READ",
    ):
        command += ["--cap-drop", f"CAP_{capability}"]
    command += shlex.split("--proc /proc --dev /dev --tmpfs /run --perms 1777 --tmpfs /tmp")
    for name in ("etc", "var", "home"):
        command += ["--bind", folder / name, f"/{name}"]
    shown = shlex.split("/usr /bin /sbin /lib /lib64 /sys /proc/sys")
    for path in (*shown, sys.base_prefix, sys.prefix, CHECKOUT):
        for parent in Path(path).parents[-2::-1] if path not in shown else ():
            command += ["--perms", "755", "--dir", parent]
        command += ["--ro-bind-try", path, path]
    command += ["--bind", group, "/sys/fs/cgroup"]
    for name, value in (
        ("container", "bwrap"),
        ("SYSTEMD_UNIT_PATH", "/etc/systemd/system"),
        ("SYSTEMD_GENERATOR_PATH", "/none"),
    ):
        command += ["--setenv", name, value]
    command += ["/usr/lib/systemd/systemd", "--unit=multi-user.target"]
    launcher = psutil.Popen(["sh", "-c", 'echo $$ > "$0"; exec "$@"', group / "cgroup.procs", *command])
    try:
        box = Sandbox(wait_until(launcher.children)[0].pid)
        wait_until(lambda: box.run("systemctl is-system-running", check=False) in ("running", "degraded"), 30)
        try:
            yield box
        except Exception as error:
            error.add_note(box.run("journalctl -n 40 -o cat", check=False))
            raise
    finally:
        launcher.kill()
        launcher.wait()
        wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text())
        for path, _, _ in os.walk(group, topdown=False):
            Path(path).rmdir()


def status(box: Sandbox) -> dict:
    return json.loads(box.run(f"{MODEWATCH} status --json", "tech", check=False) or "{}")


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, sandbox(Path(folder)) as box:
        box.run("/usr/sbin/mosquitto -p 1883 >/dev/null 2>&1 &", "tech")
        box.run(f"{MODEWATCH} emulate --link sensor >/dev/null 2>&1 &", "tech")
        wait_until(lambda: "sensor" in box.run("ls"), 120)
        start_s = time.monotonic()
        box.run(f"{MODEWATCH} service install")
        yield Figure("`service install` to ready, cold cache", f"{time.monotonic() - start_s:.0f} s")
        wait_until(lambda: [mode for mode in status(box).get("modes", []) if mode["observed"]], 120)
        box.run(f"{MODEWATCH} status && {MODEWATCH} doctor", "tech")
        yield Figure("`status` and `doctor` by the ordinary user", "pass, with modes tracked")
        box.run("systemd-analyze verify --recursive-errors=no /etc/systemd/system/modewatch.service")
        scored = box.run("systemd-analyze security --offline=true /etc/systemd/system/modewatch.service")
        yield Figure("exposure of the installed unit", re.findall(r"\d\.\d", scored)[-1], goal="2.5 or less")

        box.run(r"printf '[Service]\nWatchdogSec=10\n' > /etc/systemd/system/modewatch.service.d/short.conf")
        box.run("systemctl daemon-reload; systemctl restart modewatch")
        ready_s = (
            int(box.unit("ActiveEnterTimestampMonotonic")) - int(box.unit("ExecMainStartTimestampMonotonic"))
        ) / 1e6
        yield Figure("restart to ready, warm cache", f"{ready_s:.1f} s", goal="under 3 s")
        pid = box.unit("MainPID")
        time.sleep(25)
        assert box.unit("MainPID") == pid, "the watchdog fired on a healthy daemon"
        start_s = time.monotonic()
        thread = sorted(map(int, box.run(f"ls /proc/{pid}/task").split()))[1]  # the store's writer
        box.run(f"{PYTHON} -c {shlex.quote(FREEZE)} {thread} >/dev/null 2>&1 &")
        wait_until(lambda: box.unit("NRestarts") == "1" and box.unit("ActiveState") == "active", 120)
        assert "Watchdog timeout" in box.run("journalctl -u modewatch -o cat")
        yield Figure("a frozen thread to ready again", f"{time.monotonic() - start_s:.0f} s")
        start_s = time.monotonic()
        box.run("systemctl stop modewatch")
        outcome = f"{box.unit('Result')}, status {box.unit('ExecMainStatus')}"
        yield Figure("stop", f"{time.monotonic() - start_s:.1f} s, {outcome}", goal="status 0")
