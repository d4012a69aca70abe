"""lockstat beside perf and empty programs, in one run. docs/overhead.md has the method."""
import argparse
from pathlib import Path

from runs import Tools, compare


def per_wait(tools: Tools, rounds: int) -> None:
    loads = {
        "spinlock storm": [tools.workload, "dup"],
        "mutex storm": [tools.workload, "offset"],
        "sched messaging": [tools.perf, "bench", "sched", "messaging", "-l", "500"],
    }
    tracers = ["empty", "perf", "lockstat", "lockstat -v --max-stack 8"]
    print("| Workload | Tracer | Waits | Begin | End | Per wait | perf's is |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, workload in loads.items():
        costs = compare(tools, tracers, workload, rounds)
        for tracer, cost in costs.items():
            print(f"| {name} | `{tracer}` | {cost.waits:,.0f} | {cost.begin:.0f} | {cost.end:.0f} "
                  f"| {cost.total:.0f} | {costs['perf'].total / cost.total:.1f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("perf")
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    per_wait(Tools(args.perf, args.build.resolve()), args.rounds)


if __name__ == "__main__":
    main()
