//! The parts of the system that every confined server may read.

use std::fs;
use std::path::PathBuf;

/// Installed software, and facts about the machine that runtimes size themselves by.
const SYSTEM_PATHS: [&str; 27] = [
    "/bin",
    "/home/linuxbrew/.linuxbrew/Cellar",
    "/home/linuxbrew/.linuxbrew/etc/ca-certificates",
    "/home/linuxbrew/.linuxbrew/etc/openssl@3/openssl.cnf",
    "/home/linuxbrew/.linuxbrew/lib",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt/google/chrome",
    "/opt/microsoft/msedge",
    "/proc/cpuinfo",
    "/proc/filesystems",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/sys/fs/inotify",
    "/proc/sys/vm",
    "/proc/uptime",
    "/proc/version",
    "/sbin",
    "/snap",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/sys/kernel/mm/transparent_hugepage",
    "/usr",
    "/var/cache/fontconfig",
];

/// `/etc` also has passwords and private keys, which a server of root's could read. So only these are allowed.
const SETTINGS: [&str; 36] = [
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "debian_version",
    "fonts",
    "gai.conf",
    "gitattributes",
    "gitconfig",
    "gnutls",
    "group",
    "host.conf",
    "hostname",
    "hosts",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "ld.so.preload",
    "locale.alias",
    "localtime",
    "lsb-release",
    "magic",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "pki/ca-trust",
    "pki/tls/certs",
    "pki/tls/openssl.cnf",
    "protocols",
    "resolv.conf",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
    "timezone",
];

/// How the names of runtimes' own folders in `/etc` start, such as `python3.12`.
const RUNTIME_SETTINGS: [&str; 5] = ["chromium", "java", "perl", "php", "python"];

pub fn paths() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = SYSTEM_PATHS.iter().map(PathBuf::from).collect();
    paths.extend(SETTINGS.iter().map(|name| PathBuf::from("/etc").join(name)));
    for entry in fs::read_dir("/etc").into_iter().flatten().flatten() {
        let name = entry.file_name();
        if RUNTIME_SETTINGS.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            paths.push(entry.path());
        }
    }
    paths
}
