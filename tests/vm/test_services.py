"""Names from a real systemd, Docker, containerd and Podman, and lockstat's own image."""
import re

import pytest

from reports import ROOT, Report
from staging import on

# A holder in each service sleeps with a kernel lock, for which two threads wait again and again.
LOAD = "/workload offset -c 2000000000"

START = f"""
    mkdir -p load /var/tmp; cp /usr/bin/workload load; tar -C load -cf load.tar .
    systemd-run -q -u plain /usr/bin{LOAD}
    systemctl start containerd
    systemd-run -q -u dockerd -p Type=notify dockerd --containerd=/run/containerd/containerd.sock --iptables=false --bridge=none -s vfs
    docker import load.tar load; docker run -d --network none --name in-docker load {LOAD}
    ctr run -d --rootfs $PWD/load in-containerd {LOAD}
    printf '[storage]\\ndriver="vfs"\\nrunroot="/run/containers/storage"\\ngraphroot="/var/lib/containers/storage"\\n' >/etc/containers/storage.conf
    podman run -d --network none --name in-podman --rootfs $PWD/load {LOAD}
    podman load -qi /lockstat-*.oci.tar"""

SERVICES = {"plain.service", "in-docker", "in-containerd", "in-podman"}


@pytest.fixture
def services(guest):
    if "services" not in guest.memo:
        guest.memo["services"] = guest.sh(START)
    return guest


def trace(guest, options):
    return Report(guest.sh(f"lockstat --format json -L file.f_pos_lock -d 3 {options}"))


@on("services")
def test_each_runtime_gives_its_names(services):
    report = trace(services, "--by service,holder-service")
    assert {row["service"] for row in report.rows if row["service"] == row["holder-service"]} == SERVICES
    assert {each["name"] for each in trace(services, "--explain").json["services"]} >= SERVICES


@on("services")
def test_a_name_selects_its_service(services):
    for name in "plain", "in-docker", "in-containerd", "$(podman ps -q)":
        [service] = trace(services, f"-G {name} --by service").labels("service")
        assert service.startswith(name if "$" not in name else "in-podman")
    assert "no running unit, container or pod" in services.run("lockstat -G absent -d 1").stderr


@on("services")
def test_the_image_runs_as_the_daemonset_runs_it(services):
    manifest = (ROOT / "docs/examples/daemonset.yaml").read_text()
    image = re.search(r"image: (\S+)", manifest)[1]
    capabilities = ",".join(re.findall(r"\w+", re.search(r"add: (.*)", manifest)[1]))
    run = f"podman run --rm --network none --pid host --cgroupns host --read-only --memory 192m --security-opt no-new-privileges " \
          f"--security-opt seccomp=unconfined -v /sys/fs/cgroup:/sys/fs/cgroup:ro --cap-drop all --cap-add {capabilities}"
    assert 'unit="plain.service"' in services.sh(f"{run} {image} --format prometheus --by unit -d 3")
    with_user_locks = f"{run},SYS_PTRACE,DAC_READ_SEARCH --security-opt apparmor=unconfined {image} -u --by service,user-caller --format json -d 3"
    assert set(Report(services.sh(with_user_locks)).labels("service")) >= SERVICES
