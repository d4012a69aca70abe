"""The source keeps to the layers of docs/architecture.md."""
import graphlib
import re

from reports import ROOT

LAYERS = re.findall(r"^\| `user/(\w+)/`", (ROOT / "docs/architecture.md").read_text(), re.M)


def includes():
    """Maps each module (a .c file with its header) to the modules of user/ that it includes."""
    graph = {}
    for path in (ROOT / "user").rglob("*.[ch]"):
        module = str(path.relative_to(ROOT / "user").with_suffix(""))
        used = set(re.findall(r'^#include "((?!bpf/)\w+/[\w/]+)\.h"', path.read_text(), re.M))
        graph[module] = graph.get(module, set()) | used - {module}
    return graph


def test_a_folder_uses_only_those_above_it():
    assert sorted(LAYERS) == sorted(path.name for path in (ROOT / "user").iterdir())
    pairs = {(module.split("/")[0], used.split("/")[0]) for module, all_used in includes().items() for used in all_used}
    assert len(pairs) > 30
    assert [pair for pair in pairs if LAYERS.index(pair[0]) < LAYERS.index(pair[1])] == []
    assert {used for user, used in pairs if user == "output"} <= {"base", "runtimes", "profile", "analysis", "output"}


def test_no_modules_include_each_other_in_a_cycle():
    assert len(list(graphlib.TopologicalSorter(includes()).static_order())) > 100


def test_the_bpf_programs_use_nothing_of_user_space():
    used = {name for path in (ROOT / "bpf").rglob("*.[ch]") for name in re.findall(r'#include "(\w+)/', path.read_text())}
    assert used == {"bpf"}


def test_the_files_that_docs_and_comments_name_exist():
    texts = [path for folder, names in (("docs", "*.md"), ("bpf", "*.[ch]"), ("user", "*.[ch]")) for path in (ROOT / folder).rglob(names)]
    named = {name for path in texts for name in re.findall(r"(?<![\w/])(?:bpf|user|tests)/[a-z_/.]+\.(?:[ch]|py)\b(?!>)", path.read_text())}
    assert len(named) > 50 and [name for name in named if not (ROOT / name).exists()] == []


def test_each_runtime_is_listed():
    texts = {path.stem: path.read_text() for path in (ROOT / "user/runtimes").rglob("*.c")}
    defined = {name for text in texts.values() for name in re.findall(r"^const struct runtime (\w+)_runtime", text, re.M)}
    assert len(defined) > 10 and defined == set(re.findall(r"\bX\((\w+)\)", texts["runtimes"]))
