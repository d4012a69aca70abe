"""Writing an event log, with ids and addresses for the names that a script uses. bpf/abi/event_log.h has the records."""
import math

from abi import C

TASK_SLOTS = 65536
KERNEL_TEXT, SCHEDULER_TEXT, FUNCTION_SIZE = 0xffffffff81000000, 0xffffffff82000000, 0x100
IN_SCHEDULER = "__mutex_lock", "rwsem_down_write_slowpath", "rwsem_down_read_slowpath", "__down_common"

# 2030-01-01T00:00:00Z, when tracing starts.
WALL_CLOCK = 1893456000 * 10**9


def words(fields, prefix=""):
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from words(value, f"{prefix}{name}.")
        elif isinstance(value, str):
            yield f"{prefix}{name}=" + "".join(chr(byte) if 32 < byte < 127 and byte != 92 else f"\\x{byte:02x}"
                                               for byte in value.encode())
        elif value:
            yield f"{prefix}{name}=" + (",".join(map(str, value)) if isinstance(value, list) else str(int(value)))


def bucket_of(ns):
    return 0 if ns < 16 else 1 + int((math.log2(ns) - 4) * 4)


class EventLog:
    def __init__(self, start):
        self.lines, self.ids = [], {}
        self.write("machine", host="host", release="6.12.0", nr_cpus=2, hardirq_shift=16, nr_task_slots=TASK_SLOTS)
        self.write("feature", id=C.FEATURE_RUN_DELAY, value=1)
        for kind, value in ("spinlocks", C.SPINLOCKS_PARAVIRT), ("page_origin", 1), ("online_cpus", 2), ("sample_hz", 100), \
                ("to_wall_clock", WALL_CLOCK - start):
            self.write(kind, value=value)
        self.write("marker", id=C.MARK_SCHED_START, value=SCHEDULER_TEXT)
        self.write("marker", id=C.MARK_SCHED_END, value=SCHEDULER_TEXT + (1 << 20))
        self.return_address("do_syscall_64")

    def write(self, kind, /, **fields):
        self.lines.append(" ".join([kind, *words(fields)]))

    def id_of(self, kind, key):
        """Returns the id, which counts from 1, and whether it is new."""
        known = self.ids.setdefault(kind, {})
        is_new = key not in known
        return known.setdefault(key, len(known) + 1), is_new

    def return_address(self, function):
        number, is_new = self.id_of("symbol", function)
        address = (SCHEDULER_TEXT if function in IN_SCHEDULER else KERNEL_TEXT) + number * FUNCTION_SIZE
        if is_new:
            self.write("symbol", id=address, size=FUNCTION_SIZE, name=function)
        return address + 0x20

    def user_frame(self, text):
        """Of "function", "module|function" or "function@file:line"."""
        place, _, source = text.partition("@")
        module, _, function = place.rpartition("|")
        number, is_new = self.id_of("frame", text)
        word = self.id_of("file", module)[0] << C.FRAME_FILE_SHIFT | number * FUNCTION_SIZE
        if is_new and module == "java":
            self.write("frame", id=word, address=number, function=function, path=module)
        elif is_new:
            self.write("frame", id=word, address=number * FUNCTION_SIZE, offset=0x20, function=function,
                       path=f"/usr/lib/{module}" if module else "/usr/bin/app", build_id="ab" * 20)
        if is_new and source:
            file, line = source.split(":")
            self.write("source", id=word, **{"lines[0]": dict(function=function, file=file, line=int(line))})
        return word

    def kernel_frames(self, functions):
        frames = [self.return_address(function) for function in (*functions, "do_syscall_64")]
        return dict(nr_frames=len(frames), frames=frames)

    def user_frames(self, functions, **base):
        """They break off if the last is "...", and else end in main."""
        is_cut = "..." in functions[-1:]
        frames = [self.user_frame(function) for function in (functions[:-1] if is_cut else (*functions, "main"))]
        return dict(nr_frames=len(frames), frames=frames, user_status=C.USER_NO_ROOM if is_cut else C.USER_COMPLETE, **base)

    def stack(self, frames, info):
        number, is_new = self.id_of("stack", repr((frames, info)))
        if is_new:
            self.write("stack", id=number, stack=frames, info=info)
        return number

    def kernel_stack(self, functions, user_functions=(), info=None):
        number = self.stack(self.kernel_frames(functions), info)
        return self.stack(self.user_frames(user_functions, kernel_part=number), info) if user_functions else number

    def futex_stack(self, functions, signature):
        return self.stack(self.user_frames(functions, signature=signature), None)

    def object_stack(self, functions, signature, form, name):
        """Of a managed thread that waits for an object. Two words before the frames stand for its class."""
        word = form << C.FRAME_FORM_SHIFT | self.id_of("class", name)[0] << 3
        mixed = word * C.HASH_MULTIPLIER % 2**64
        self.write("class", id=mixed ^ mixed >> 32, text=name)
        stack = self.user_frames(functions, signature=signature | C.ON_OBJECT)
        return self.stack(dict(stack, nr_frames=2 + stack["nr_frames"], frames=[word, 0, *stack["frames"]]), None)

    def row(self, row, facts):
        number, is_new = self.id_of("row", repr(row))
        if is_new:
            comm = row["thread"]["comm"].encode().ljust(16, b"\0")
            halves = [int.from_bytes(comm[at:at + 8], "little") for at in (0, 8)]
            self.write("row", id=number, row=row, facts=facts, attributes={"values[1]": dict(words=halves)})
        return number

    def add_wait(self, row, length, spin=0, failed=False):
        self.write("sums", row=row, sums=dict(count=1, total=length, max=length, not_min=~length % 2**64, spin=spin,
                                              failed=failed))
        self.write("cell", row=row, bucket=bucket_of(length), count=1)
