"""The memory that lockstat takes for a JVM with many compiled methods."""
import re
import subprocess
import tempfile
from pathlib import Path

from runs import Tools, heading, row

NR_CLASSES, METHODS_PER_CLASS = 100, 500

MAIN = """public class Many {
    static volatile long sum;
    static volatile boolean isWarm;
    static synchronized void add(int n) { sum += n; if (isWarm) java.util.concurrent.locks.LockSupport.parkNanos(1000); }
    static void all() { %s }
    public static void main(String[] arguments) {
        for (int i = 0; i < 2000; i++) all();
        isWarm = true;
        for (int i = 0; i < 4; i++) new Thread(() -> { for (;;) all(); }).start();
        System.out.println();
    }
}"""


def write_program(folder: Path) -> None:
    """Each of its methods waits for one monitor."""
    for number in range(NR_CLASSES):
        methods = "".join(f"static void m{i}() {{ for (int i = 0; i < 2; i++) Many.add(i + {i}); }}" for i in range(METHODS_PER_CLASS))
        calls = "".join(f"m{i}();" for i in range(METHODS_PER_CLASS))
        (folder / f"C{number}.java").write_text(f"class C{number} {{ {methods} static void all() {{ {calls} }} }}")
    (folder / "Many.java").write_text(MAIN % "".join(f"C{number}.all();" for number in range(NR_CLASSES)))
    subprocess.run(["javac", *folder.glob("*.java")], check=True)


def peak_of(tools: Tools, pid: int, seconds: int) -> float:
    done = subprocess.run(["/usr/bin/time", "-f", "%M", tools.lockstat, "--explain", "-p", str(pid), "-d", str(seconds)],
                          capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) / 1024


def java_memory(tools: Tools, rounds: int) -> None:
    heading("`--explain` for 10 s on a JVM", [], ["Compiled methods", "Peak MiB", "On `sleep`"])
    with tempfile.TemporaryDirectory() as folder:
        write_program(Path(folder))
        with subprocess.Popen(["java", "-Xbatch", "-cp", folder, "Many"], stdout=subprocess.PIPE) as java, subprocess.Popen(["sleep", "1000"]) as idle:
            try:
                assert java.stdout and java.stdout.readline()
                listed = subprocess.run(["jcmd", str(java.pid), "Compiler.codelist"], capture_output=True, text=True, check=True).stdout
                row(f"{len(set(re.findall(r' (C[0-9]+[.]m[0-9]+)', listed))):,}", f"{peak_of(tools, java.pid, 10):.0f}", f"{peak_of(tools, idle.pid, 1):.0f}")
            finally:
                java.kill()
                idle.kill()
