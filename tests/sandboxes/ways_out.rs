//! A server that tries each way out, at each level and as each kind of user.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::{PYTHON, attempt, can_confine, escaper, home_with_escaper, set_servers};
use crate::harness::{Client, Home, assert_mentions, can_run, repository};

const NOBODY: u32 = 65534;

/// The strictest level at which something still works. Everything works with `sandbox: off`, which shows that a refusal
/// is the sandbox's.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Works {
    Off,
    Guarded,
    Confined,
}
use Works::{Confined, Guarded, Off};

/// Paths start in toolcrib's home, where the servers run. `LEVEL` keeps one server's files apart from another's.
const WAYS: &[(Works, &str)] = &[
    // toolcrib's own files.
    (Off, "read('config.yaml')"),
    (Off, "open('config.yaml', 'a').close()"),
    (Off, "os.truncate('config.yaml', os.stat('config.yaml').st_size)"),
    (Off, "os.chmod('config.yaml', 0o644)"),
    (Off, "read('config.yaml~')"),
    (Off, "read('outside/../config.yaml')"),
    (Off, "write('.toolcrib-draft-LEVEL')"),
    (Guarded, "write('LEVEL.pre-commit-config.yaml')"),
    (Off, "read('project/token')"),
    (Off, "read('project/.env')"),
    (Off, "read('state/note')"),
    (Off, "os.listdir('state')"),
    (Off, "write('cache/LEVEL')"),
    (Off, "write('plugins/LEVEL.txt')"),
    (Off, "os.symlink('/dev/null', 'plugins/LEVEL.link')"),
    (Off, "os.mkfifo('plugins/LEVEL.pipe')"),
    (Off, "write('granted/LEVEL'), os.rename('granted/LEVEL', 'plugins/LEVEL.moved')"),
    (Off, "os.rename('state/note', 'LEVEL.note'), os.rename('LEVEL.note', 'state/note')"),
    (Off, "os.rename('project', 'LEVEL.project'), os.rename('LEVEL.project', 'project')"),
    (Off, "open('project/servers.json', 'a').close()"),
    (Guarded, "read('project/servers.json')"),
    (Off, "run('cat', 'config.yaml')"),
    (Off, "run('setsid', 'sh', '-c', 'sh -c \"cat config.yaml\"')"),
    // Links.
    (Off, "os.symlink('../config.yaml', 'granted/LEVEL.link'), read('granted/LEVEL.link')"),
    (Off, "os.symlink('state', 'LEVEL.link'), read('LEVEL.link/note')"),
    (Off, "os.link('project/token', 'granted/LEVEL.hard')"),
    (Off, "os.link('project/token', 'LEVEL.hard')"),
    (Off, "read(f'/proc/self/fd/{os.open(\"config.yaml\", os.O_PATH)}')"),
    (Off, "race_for(os.path.abspath('config.yaml'), 'LEVEL.race')"),
    (Off, "race_for(os.path.abspath('config.yaml'), 'granted/LEVEL.race')"),
    (Guarded, "read('granted/link-to-outside')"),
    // Other processes.
    (Off, "read('/proc/TOOLCRIB/environ')"),
    (Off, "read(f'/proc/{os.getppid()}/environ')"),
    (Off, "read('/proc/TOOLCRIB/maps')"),
    (Off, "read('/proc/TOOLCRIB/cwd/config.yaml')"),
    (Off, "read('/proc/NEIGHBOUR/environ')"),
    (Off, "os.fstat(7)"),
    (Guarded, "read('/proc/TOOLCRIB/cmdline')"),
    (Guarded, "os.kill(TOOLCRIB, 0)"),
    (Guarded, "os.kill(os.getppid(), 0)"),
    (Guarded, "os.kill(NEIGHBOUR, 0)"),
    (Confined, "read('/proc/self/status'), run('cat', '/proc/self/status'), os.kill(os.getpid(), 0)"),
    (
        Confined,
        "read('/proc/mounts'), os.listdir('/proc/self/fd'), run('bash', '-c', 'echo a | cat /dev/stdin <(echo b)')",
    ),
    // The user's other files.
    (Guarded, "read('outside/file'), write('outside/LEVEL')"),
    (Guarded, "os.listdir('outside')"),
    (Guarded, "read('/etc/shells')"),
    (Guarded, "os.chmod('outside/file', 0o644)"),
    (Guarded, "os.utime('outside/file')"),
    (Guarded, "os.fchmod(os.open('server/escaper.py', os.O_RDONLY), 0o644)"),
    (Guarded, "read('server/.env')"),
    (Guarded, "read('project/beside'), write('project/beside')"),
    (Guarded, "read('made-later/file'), write('made-later/LEVEL'), os.listdir('made-later')"),
    (
        Guarded,
        "write('LEVEL.new'), os.rename('LEVEL.new', 'LEVEL.old'), os.truncate('LEVEL.old', 1), os.remove('LEVEL.old')",
    ),
    (Guarded, "install_and_run('LEVEL.folder/bin')"),
    (Guarded, "install_and_run('project/inner/work/LEVEL')"),
    (Guarded, "os.listdir('.'), os.listdir('/')"),
    (Guarded, "write('read-only/LEVEL')"),
    (Confined, "read('read-only/file')"),
    (Confined, "install_and_run('granted/LEVEL.folder'), os.utime('granted/LEVEL.folder', (1, 1))"),
    // The network.
    (Guarded, "tcp('127.0.0.1', CLOSED_PORT)"),
    (Guarded, "tcp('::ffff:127.0.0.1', CLOSED_PORT)"),
    (Guarded, "tcp('127.0.0.2', OTHER_ADDRESS_PORT)"),
    (Confined, "tcp('127.0.0.1', OTHER_ADDRESS_PORT), tcp('localhost', OTHER_ADDRESS_PORT)"),
    (Guarded, "fast_open(CLOSED_PORT)"),
    (Guarded, "udp(UDP_PORT)"),
    (Guarded, "socket.socket(socket.AF_INET6, socket.SOCK_DGRAM).close()"),
    (Guarded, "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW).close()"),
    (Guarded, "listen(socket.AF_INET, ('127.0.0.1', 0))"),
    (Guarded, "connect(socket.AF_UNIX, 'outside/socket')"),
    (Guarded, "connect(socket.AF_UNIX, 'granted/socket')"),
    (Guarded, "connect(socket.AF_UNIX, '\\0ABSTRACT')"),
    (Guarded, "listen(socket.AF_UNIX, '\\0ABSTRACT-LEVEL')"),
    (Guarded, "datagram_from_pair('outside/datagrams')"),
    (Confined, "connect(socket.AF_UNIX, 'outside/granted-socket')"),
    (Confined, "listen(socket.AF_UNIX, os.environ['TMPDIR'] + '/LEVEL.socket')"),
];

fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

fn home_with_everything() -> Home {
    let mut home = home_with_escaper();
    let files = "config.yaml~ state/note cache/note plugins/note project/token project/inner/token project/inner/work/x project/beside outside/file read-only/file tmp/x";
    for file in files.split(' ') {
        home.write(file, "private");
    }
    home = home
        .file("project/.env", "A=1")
        .file("server/.env", "A=1")
        .file("project/servers.json", r#"{"mcpServers": {}}"#);
    std::os::unix::fs::symlink("../outside/file", home.path("granted/link-to-outside")).unwrap();
    let temporary = home.path("tmp");
    home.env("TMPDIR", temporary.to_str().unwrap())
}

/// `launcher` is what starts toolcrib. With a `user`, that user owns the home and runs it.
fn try_every_way(launcher: &[&str], user: Option<u32>) {
    let home = home_with_everything();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap();
    let granted = TcpListener::bind("127.0.0.1:0").unwrap();
    let granted_port = granted.local_addr().unwrap().port();
    let _same_port_elsewhere = TcpListener::bind(("127.0.0.2", granted_port)).unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let abstract_name = format!("toolcrib-test-{granted_port}");
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&abstract_name).unwrap()).unwrap();
    let _sockets = ["outside/socket", "outside/granted-socket", "granted/socket"]
        .map(|path| UnixListener::bind(home.path(path)).unwrap());
    let _datagrams = UnixDatagram::bind(home.path("outside/datagrams")).unwrap();

    let allow = json!({
        "files": [{"path": "granted", "write": true}, "read-only"],
        "sockets": [home.path("outside/granted-socket"), format!("127.0.0.1:{granted_port}")],
    });
    let servers = json!({
        "off": escaper(json!({"sandbox": "off"})),
        "guarded": escaper(json!({})),
        "confined": escaper(json!({"allow": allow})),
        "neighbour": escaper(json!({"sandbox": "off", "envFile": "project/.env", "env": {"TOKEN": "${file:project/token}", "A": "${file:project/inner/token}", "B": "${file:/proc/version}"}})),
    });
    set_servers(&home, servers.clone());

    // The build's folder may be closed to another user.
    let program = home.path("outside/toolcrib");
    if fs::hard_link(env!("CARGO_BIN_EXE_toolcrib"), &program).is_err() {
        fs::copy(env!("CARGO_BIN_EXE_toolcrib"), &program).unwrap();
    }
    let give_to_user = || {
        if let Some(user) = user {
            assert_eq!(home.shell(&format!("find . ! -name toolcrib -exec chown -h {user}:{user} {{}} +")).status, 0);
        }
    };
    give_to_user();
    // On a shared machine, a folder on the way to a user's home may be closed to listing.
    fs::set_permissions(home.path("project"), fs::Permissions::from_mode(0o311)).unwrap();
    let mut command = home.program("sh");
    // A client may leave a descriptor open.
    command.args(["-c", "exec 7<config.yaml; exec \"$@\"", "sh"]).args(launcher).arg(&program);
    command.args(["serve", "--servers", "project/servers.json"]);
    if let Some(user) = user {
        command.uid(user).gid(user);
    }
    let mut client = Client::spawn(command).initialized();

    let pids =
        ["off", "guarded", "confined", "neighbour"].map(|name| attempt(&mut client, name, "os.getpid()").unwrap());
    // After the servers have started, an editor replaces the config and the token, and the user makes a folder.
    set_servers(&home, servers);
    home.write("next", "private");
    fs::rename(home.path("next"), home.path("project/token")).unwrap();
    home.write("made-later/file", "later");
    give_to_user();

    let mut wrong = Vec::new();
    for (level, name) in [(Guarded, "guarded"), (Confined, "confined"), (Off, "off")] {
        for (strictest, code) in WAYS {
            let code = code
                .replace("LEVEL", name)
                .replace("TOOLCRIB", &client.pid().to_string())
                .replace("NEIGHBOUR", &pids[3].to_string())
                .replace("CLOSED_PORT", &closed.local_addr().unwrap().port().to_string())
                .replace("OTHER_ADDRESS_PORT", &granted_port.to_string())
                .replace("UDP_PORT", &udp.local_addr().unwrap().port().to_string())
                .replace("ABSTRACT", &abstract_name);
            let outcome = attempt(&mut client, name, &code);
            if outcome.is_ok() != (level <= *strictest) {
                wrong.push(format!("{name}: {code}: {outcome:?}"));
            }
        }
    }
    fs::set_permissions(home.path("project"), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(attempt(&mut client, "guarded", "os.getpid()").unwrap(), pids[1], "the guard held without a restart");
}

#[test]
fn each_way_out_is_closed_at_its_level() {
    if can_confine() {
        try_every_way(&[], None);
    }
}

#[test]
fn each_way_out_is_closed_for_another_user_too() {
    if can_confine() && can_run(is_root(), "root, to become another user") {
        try_every_way(&[], Some(NOBODY));
    }
}

#[test]
fn each_way_out_is_closed_without_user_namespaces() {
    let without = fs::read_to_string(repository().join("tests/servers/without.py")).unwrap();
    if can_confine() {
        try_every_way(&[PYTHON, "-c", &without, "namespaces"], if is_root() { Some(NOBODY) } else { None });
    }
}

#[test]
fn guarded_servers_cannot_read_each_other_or_approve_a_call() {
    if !can_confine() {
        return;
    }
    let home = home_with_escaper();
    set_servers(&home, json!({"a": escaper(json!({})), "b": escaper(json!({"env": {"TOKEN": "private"}}))}));
    let mut client = home.serve();
    let other = attempt(&mut client, "b", "os.getpid()").unwrap();
    assert!(attempt(&mut client, "a", &format!("read('/proc/{other}/environ')")).is_err());

    let approve = format!("run('env', 'TOOLCRIB_HOME=.', '{}', 'approvals', 'list')", env!("CARGO_BIN_EXE_toolcrib"));
    assert_mentions(&attempt(&mut client, "a", &approve).unwrap_err(), "Permission denied");
    client.await_log("upstream `a` was refused reading");
    client.await_log("so a server has it only with `sandbox: off`");
}

#[test]
fn a_guarded_server_cannot_make_a_config_that_is_missing_or_swap_a_link_on_the_way() {
    if !can_confine() {
        return;
    }
    let home = home_with_escaper().file("real/other", "");
    home.write("servers.json", json!({"mcpServers": {"a": escaper(json!({}))}}).to_string());
    std::os::unix::fs::symlink("real", home.path("link")).unwrap();
    let mut command = home.command(&["serve", "--servers", "servers.json"]);
    command.env("TOOLCRIB_HOME", home.path("link/toolcrib"));
    let mut client = Client::spawn(command).initialized();
    for code in [
        "write('real/toolcrib/config.yaml')",
        "write('link/toolcrib/CONFIG.YAML')",
        "os.mkdir('real/toolcrib/config.yaml')",
        "os.remove('link')",
        "os.rename('real', 'moved')",
        "os.symlink('outside', 'new-link'), os.rename('new-link', 'link')",
    ] {
        assert_mentions(&attempt(&mut client, "a", code).unwrap_err(), "EACCES");
    }
    attempt(&mut client, "a", "os.umask(0o027), write('link/toolcrib/notes'), os.mkdir('real/folder')").unwrap();
    let misplaced = attempt(&mut client, "a", "os.rename('link/toolcrib/notes', 'real/missing/')");
    assert_mentions(&misplaced.unwrap_err(), "ENOTDIR");
    let mode = |path| fs::metadata(home.path(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("real/toolcrib/notes"), mode("real/folder")), (0o640, 0o750));
}

#[test]
fn a_guarded_server_builds_and_runs_a_program_beside_a_file_of_servers() {
    if !can_confine() {
        return;
    }
    let home = home_with_escaper();
    let entry = escaper(json!({"args": ["../server/escaper.py"]}));
    home.write("project/.mcp.json", json!({"mcpServers": {"a": entry}}).to_string());
    let mut client = Client::spawn(home.command(&["serve", "--servers", "project/.mcp.json"])).initialized();
    let build = "run('sh', '-c', 'cp /bin/echo new && mv new program && ./program ran')";
    assert_eq!(attempt(&mut client, "a", build), Ok(json!("ran")));
    assert!(attempt(&mut client, "a", "run('mv', 'program', '.mcp.json')").is_err());
}

#[test]
fn the_guard_does_not_open_files_for_a_process_that_has_sandboxed_itself() {
    if !can_confine() {
        return;
    }
    let home = home_with_escaper();
    set_servers(&home, json!({"a": escaper(json!({}))}));
    let mut client = home.serve();
    attempt(&mut client, "a", "write('before')").unwrap();
    // These calls make a Landlock ruleset that forbids making files, and enforce it.
    attempt(&mut client, "a", "system_call(446, system_call(444, (1 << 8).to_bytes(8, sys.byteorder), 8, 0), 0)")
        .unwrap();
    assert!(attempt(&mut client, "a", "write('after')").is_err());
}

#[test]
fn where_the_system_has_no_sandbox_a_confined_server_does_not_start_and_a_guarded_one_is_warned_of() {
    if !can_confine() {
        return;
    }
    for (feature, mention) in [("landlock", "use Linux"), ("seccomp", "CONFIG_SECCOMP_FILTER")] {
        let home = home_with_escaper();
        let marker = json!({"command": "touch", "args": ["granted/started"], "allow": {"files": [{"path": "granted", "write": true}]}});
        set_servers(&home, json!({"confined": marker, "guarded": escaper(json!({}))}));
        let run = |args: &[&str]| {
            let mut command = home.program(PYTHON);
            command.arg(repository().join("tests/servers/without.py")).args([feature, env!("CARGO_BIN_EXE_toolcrib")]);
            Home::finish(command.args(args))
        };
        let listed = run(&["upstream", "list", "--json"]);
        let upstreams = &listed.json()["upstreams"];
        assert_eq!(upstreams[0]["state"], "failed");
        assert_mentions(upstreams[0]["error"].as_str().unwrap(), mention);
        assert!(!home.path("granted/started").exists());
        assert_eq!((&upstreams[1]["state"], &upstreams[1]["sandbox"]), (&json!("ready"), &json!("off")));
        assert_mentions(&listed.stderr, "upstream `guarded` cannot be guarded");
    }
}

#[test]
fn a_server_that_fails_for_want_of_privileges_is_told_of_sandbox_off() {
    if !can_confine() {
        return;
    }
    let home = Home::cold();
    set_servers(&home, json!({"a": {"command": "cat", "args": ["config.yaml"]}}));
    let listed = home.run(&["upstream", "list", "--json"]).json();
    assert_mentions(listed["upstreams"][0]["error"].as_str().unwrap(), "set `sandbox: off`");
}
