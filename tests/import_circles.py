"""Fails if the Rust files of a crate use each other in a circle. Its arguments are crates' folders; by default, all.

A file uses another if it names one of that file's items, by any path and through any re-export. Declaring a module and
re-exporting from it do not count, and neither do tests.
"""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
USE = re.compile(r"^\s*(pub(?:\([a-z ]+\))? )?use ([^;]+);", re.MULTILINE)
TESTS = re.compile(r"#\[cfg\(test\)\]\nmod \w+ \{.*", re.DOTALL)
COMMENT_OR_STRING = re.compile(r"""//[^\n]*|r(#+)".*?"\1|'(?:[^'\\]|\\.)'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


def leaves(tree):
    """The paths that a `use` tree names, each with the name that it gets."""
    prefixes = [[]]
    path = []
    for token in re.findall(r"\w+(?: as \w+)?|[{},*]", tree + ","):
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = []
        elif token in ",}":
            if path:
                last, _, alias = path[-1].partition(" as ")
                whole = prefixes[-1] + path[:-1] + ([] if last == "self" else [last])
                yield whole, alias or whole[-1]
            path = []
            if token == "}":
                prefixes.pop()
        else:
            path.append(token)


class Crate:
    def __init__(self, folder):
        self.code = {}
        self.files = {}
        for file in sorted((folder / "src").rglob("*.rs")):
            parts = file.relative_to(folder / "src").with_suffix("").parts
            if parts != ("main",):
                module = parts[:-1] if parts[-1] in ("lib", "mod") else parts
                self.code[module] = TESTS.sub("", COMMENT_OR_STRING.sub("", file.read_text()))
                self.files[module] = file.relative_to(REPOSITORY)

    def owner(self, module, path):
        """The module that defines what `path` names in `module`, or None if another crate does."""
        if path[0] not in ("crate", "self", "super") and (*module, path[0]) not in self.code:
            return None
        for step in path:
            if step == "crate":
                module = ()
            elif step == "super":
                module = module[:-1]
            elif (*module, step) in self.code:
                module = (*module, step)
            elif step != "self":
                for _, tree in USE.findall(self.code.get(module, "")):
                    for imported, name in leaves(tree):
                        if name == step:
                            return self.owner(module, imported)
                break
        return module

    def used_by(self, module):
        code = self.code[module]
        body = USE.sub("", code)
        imports = {}
        for is_public, tree in USE.findall(code):
            for path, name in leaves(tree):
                if not is_public or re.search(rf"\b{re.escape(name)}\b", body):
                    imports[name] = path
        paths = [path.split("::") for path in re.findall(r"(?<![\w:$])\w+(?:::\w+)+", body)]
        # A module that is imported counts only through the paths that start with it.
        starts = {path[0] for path in paths if path[0].islower()}
        paths = [imports.get(path[0], path[:1]) + path[1:] for path in paths]
        paths += [path for name, path in imports.items() if name not in starts]
        return {self.owner(module, path) for path in paths} - {module, None}

    def circles(self):
        graph = {module: self.used_by(module) for module in self.code}
        while True:
            try:
                TopologicalSorter(graph).prepare()
                return
            except CycleError as error:
                circle = error.args[1][::-1]
                yield " uses ".join(str(self.files[module]) for module in circle)
                graph[circle[0]].discard(circle[1])


def main():
    everything = [*REPOSITORY.glob("host/*"), *REPOSITORY.glob("plugins/*"), REPOSITORY / "sdk/rust"]
    folders = [Path(argument).resolve() for argument in sys.argv[1:]] or sorted(everything)
    circles = [circle for folder in folders for circle in Crate(folder).circles()]
    for circle in circles:
        print(circle)
    return 1 if circles else 0


if __name__ == "__main__":
    sys.exit(main())
