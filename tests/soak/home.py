"""The files of the server's home. Three of them come in numbered versions, to be reloaded."""

import json
import os
import sys
from pathlib import Path

UNTIDY = Path(__file__).resolve().parent.parent / "servers/untidy.py"
EXACT_UPSTREAM = Path(__file__).resolve().parent / "exact_upstream.py"
# The memory that all instances together may have.
TOTAL_MEMORY_MIB = 512
# Each untidy upstream, and the revision that it speaks.
UPSTREAMS = {"old": "2025-11-25", "new": "2026-07-28", "fragile": "2025-11-25", "replaced": "2025-11-25"}
# The same component under several names, so that each limit is met only by the calls that are meant to.
PROBES = {
    "probe": {},
    "kept": {"instance": "kept"},
    "hasty": {"limits": {"timeout": "100ms"}},
    "tight": {"limits": {"memory": "16MiB", "output": "64KiB"}},
}


def edition(version):
    """Two take turns, so that the run is not spent compiling."""
    return f"edition-{version % 2 + 1}"


class Home:
    def __init__(self, folder, guests):
        self.folder = folder
        self.probe = (guests / "probe.wasm").read_bytes()
        (folder / "plugins").mkdir()
        self.granted = folder / "granted"
        self.granted.mkdir()
        self.write("probe.wasm", self.probe)
        self.write("reach.wasm", (guests / "reach.wasm").read_bytes())
        for name in UPSTREAMS:
            # It would note every message there.
            (folder / f"{name}.jsonl").symlink_to(os.devnull)
        self.write_component(0)
        self.write_settings(0)
        self.write_config(0)

    def write(self, name, contents):
        draft = self.folder / "draft"
        draft.write_bytes(contents)
        draft.replace(self.folder / name)

    def write_component(self, version):
        self.write("plugins/moving.wasm", self.probe.replace(b"edition-1", edition(version).encode(), 1))

    def write_settings(self, version):
        self.write("plugins/moving.yaml", json.dumps({"config": {"version": version}}).encode())

    def write_config(self, version):
        plugins = {name: {"component": "probe.wasm", **settings} for name, settings in PROBES.items()}
        plugins["reach"] = {"component": "reach.wasm", "allow": {"storage": True, "tools": "*"}}
        plugins["files"] = {"allow": {"files": [{"path": str(self.granted), "mount": "/granted", "write": True}]}}
        upstreams = {
            name: {"command": sys.executable, "args": [str(UNTIDY), json.dumps({"name": name, "revision": revision})]}
            for name, revision in UPSTREAMS.items()
        }
        upstreams["replaced"]["env"] = {"VERSION": f"v{version}"}
        upstreams["exact"] = {"command": sys.executable, "args": [str(EXACT_UPSTREAM)]}
        config = {"limits": {"total_memory": f"{TOTAL_MEMORY_MIB}MiB"}, "plugins": plugins, "mcpServers": upstreams}
        self.write("config.yaml", json.dumps(config).encode())
