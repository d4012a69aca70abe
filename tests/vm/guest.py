"""A QEMU guest that runs shell scripts. As a program: guest.py NAME gives a shell in that guest."""
import base64
import functools
import gzip
import os
import select
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BOOT_TIMEOUT = 120
SCRIPT_TIMEOUT = 300
LIFETIME = 3600  # ends a guest whose tests were killed; on a slow host they take a good part of it

# String and vector instructions are slow to emulate, and code that moves must be translated again.
CPU = "max,erms=off,fsrm=off,xsave=off,avx=off,avx2=off,pku=off"
BOOT = "quiet panic=-1 norandmaps"
# These are slow too, but 6.1 keeps them: five-level page tables, and the return thunks of production.
LEAN_CPU, LEAN_BOOT = ",la57=off,smap=off", "mitigations=off init_on_alloc=0"


@dataclass(frozen=True)
class Machine:
    flavour: str
    cpus: str = "4"
    boot_options: str = ""
    is_lean: bool = True
    hypervisor: bool = False  # a guest that detects a hypervisor uses virt_spin_lock
    provider: str = "fetch-kernel"  # the script that turns the flavour into a folder
    extras: str = ""  # the script that adds more to the initrd

    @property
    def is_rt(self):
        return "-rt-" in self.flavour

    @property
    def is_arm64(self):
        return self.flavour.endswith("arm64")

    def command(self, *boot_options):
        kernel, initrd = prepare(self.provider, self.flavour)
        if self.extras:
            initrd = script_output(self.extras, initrd)
        if self.is_arm64:
            machine = ["qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on"]
        else:
            machine = [*emulator(), "-cpu",
                       f"{CPU},hypervisor={'on' if self.hypervisor else 'off'}" + LEAN_CPU * self.is_lean]
        console = "ttyAMA0" if self.is_arm64 else "ttyS0"
        return [*machine, "-accel", "tcg,thread=multi", "-smp", self.cpus, "-m", "2048",
                "-nodefaults", "-display", "none", "-no-reboot", "-nic", "none",
                "-kernel", f"{kernel}/vmlinuz", "-initrd", initrd,
                "-append", " ".join([f"console={console} {BOOT}", LEAN_BOOT * self.is_lean,
                                     self.boot_options, *boot_options])]


MACHINES = {
    "6.1": Machine("cloud-amd64", is_lean=False),
    "6.12": Machine("6.12-cloud-amd64"),
    "7.3": Machine("cloud-amd64", provider="fetch-backported-kernel"),
    "rt": Machine("6.12-rt-amd64"),
    "virt": Machine("6.12-cloud-amd64", hypervisor=True),
    "8cpus": Machine("6.12-cloud-amd64", cpus="8"),
    "255possible": Machine("cloud-amd64", cpus="4,maxcpus=255", boot_options="possible_cpus=255",
                           is_lean=False),
    "arm64": Machine("6.12-cloud-arm64"),
    "runtimes": Machine("cloud-amd64", extras="add-runtimes"),
    "arm64-runtimes": Machine("6.12-cloud-arm64", extras="add-runtimes"),
    "services": Machine("cloud-amd64", extras="add-services"),
    "frame-pointers": Machine("frame-pointers", provider="build-kernel"),
    "lockdep": Machine("lockdep", provider="build-kernel"),
}
ON_REQUEST = ("arm64", "arm64-runtimes", "frame-pointers", "lockdep")


def script_output(name, *args):
    return subprocess.run([HERE / name, *args], check=True, stdout=subprocess.PIPE,
                          text=True).stdout.strip()


@functools.cache
def emulator():
    """Debian 12's own QEMU 7.2 now and then runs a stale translation of code that the kernel has just patched."""
    folder = script_output("fetch-qemu")
    return [f"{folder}/usr/bin/qemu-system-x86_64", "-L", f"{folder}/usr/share/qemu", "-L", "/usr/share/seabios"]


@functools.cache
def prepare(provider, flavour):
    kernel = script_output(provider, flavour)
    return kernel, script_output("build-initrd", kernel)


class Guest:
    def __init__(self, machine):
        self.machine = machine
        self.console = b""
        self.memo = {}
        self.qemu = subprocess.Popen(
            ["timeout", str(LIFETIME), *machine.command(), "-serial", "stdio"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.answer(BOOT_TIMEOUT)

    def is_alive(self):
        return self.qemu.poll() is None

    def stop(self):
        self.qemu.terminate()
        self.qemu.wait()

    def answer(self, timeout):
        deadline = time.monotonic() + timeout
        while b"\n" not in self.console.partition(b"@@ ")[2]:
            left = max(0, deadline - time.monotonic())
            ready = select.select([self.qemu.stdout], [], [], left)[0]
            more = os.read(self.qemu.stdout.fileno(), 65536) if ready else b""
            if not more:
                self.stop()
                raise AssertionError(f"the guest {'died' if ready else 'hung'}:\n{self.console.decode(errors='replace')[:8000]}")
            self.console += more
        line, _, self.console = self.console.partition(b"@@ ")[2].partition(b"\n")
        return line.split()

    def run(self, script):
        """Runs `script` under sh -e."""
        self.qemu.stdin.write(base64.encodebytes(script.encode()) + b".\n")
        self.qemu.stdin.flush()
        status, *streams = self.answer(SCRIPT_TIMEOUT)
        out, err = (gzip.decompress(base64.b64decode(stream)).decode() for stream in streams)
        return subprocess.CompletedProcess(script, int(status), out, err)

    def sh(self, script):
        done = self.run(script)
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in MACHINES:
        sys.exit(f"give one of: {' '.join(MACHINES)}")
    qemu = [*MACHINES[sys.argv[1]].command("shell"), "-serial", "mon:stdio"]
    os.execvp(qemu[0], qemu)
