//! The environment and the addresses of a confined process.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::{fs, io};

use toolcrib_confine::{Confinement, Invocation, NODE_PROXY_SCRIPT, PROXY_ADDRESS, Runtime};
use toolcrib_egress::Network;
use toolcrib_mcp::Program;

use super::server::SandboxedServer;
use crate::atomic_file::write_atomically;
use crate::config::{ServerAllow, SocketAddress};

const PROXY_VARIABLES: [&str; 7] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy", "TOOLCRIB_PROXY"];

/// `program` as it would run with no sandbox.
pub(super) fn invocation_of(program: &Program) -> io::Result<Invocation> {
    let cwd = match &program.cwd {
        Some(folder) if !folder.is_dir() => {
            return Err(io::Error::other(format!("its `cwd` {} is not a folder", folder.display())));
        }
        Some(folder) => folder.clone(),
        None => std::env::current_dir()?,
    };
    let mut env = program.inherited.clone();
    env.extend(program.env.clone());
    Ok(Invocation { command: program.command.clone(), args: program.args.clone(), env, cwd })
}

/// Makes the program and the sandbox for `invocation`, with no grants yet. `entry` is the upstream's own program, which tells
/// the variables that its entry sets from those that it inherits. `home` names one of the server's folders.
pub(super) fn confine(
    server: &SandboxedServer,
    entry: &Program,
    mut invocation: Invocation,
    runtime: Runtime,
    home: &str,
) -> io::Result<(Program, Confinement)> {
    let home = server.folders.create(home)?;
    // The user's proxy may have a password in its URL, and the user's folders are out of reach.
    invocation.env.retain(|name, _| {
        let is_users_folder = name.starts_with("XDG_") && !entry.env.contains_key(name);
        let is_users_proxy = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"].contains(&&*name.to_uppercase());
        !is_users_folder && !is_users_proxy
    });
    if !entry.env.contains_key("HOME") {
        invocation.set_path_variable("HOME", &home);
    }
    for variable in PROXY_VARIABLES {
        invocation.env.insert(variable.into(), format!("http://{PROXY_ADDRESS}"));
    }
    invocation.env.entry("npm_config_update_notifier".into()).or_insert("false".into());
    // Python would otherwise try to write beside every module that it has no compiled form of.
    invocation.env.entry("PYTHONDONTWRITEBYTECODE".into()).or_insert("1".into());

    let node_folder = server.folders.create("node")?;
    preload_node_script(&mut invocation, &node_folder)?;

    let mut program = Program::default();
    program.command = invocation.command;
    program.args = invocation.args;
    program.env = invocation.env;
    program.cwd = Some(invocation.cwd);
    let confinement = Confinement {
        home,
        runtime: runtime.readable.into_iter().collect(),
        listable: runtime.listable.into_iter().collect(),
        protected: server.access.protected.clone(),
        readable: vec![node_folder],
        reports_files: true,
        ..Confinement::default()
    };
    Ok((program, confinement))
}

fn preload_node_script(invocation: &mut Invocation, folder: &Path) -> io::Result<()> {
    let script = folder.join("proxy.cjs");
    if fs::read(&script).unwrap_or_default() != NODE_PROXY_SCRIPT.as_bytes() {
        write_atomically(&script, NODE_PROXY_SCRIPT.as_bytes())?;
    }
    // Node reads a quoted option as JSON would be read.
    let option = format!(" --require {}", serde_json::json!(script.to_string_lossy()));
    invocation.env.entry("NODE_OPTIONS".into()).or_default().push_str(&option);
    Ok(())
}

/// Adds the TCP sockets of `allow`. A name is resolved now, since the server cannot do that.
pub(super) async fn grant_tcp(confinement: &mut Confinement, allow: &ServerAllow, network: &Network) -> io::Result<()> {
    for rule in &allow.sockets {
        let SocketAddress::Tcp { host, port } = &rule.address else {
            continue;
        };
        if let Ok(address) = host.parse::<IpAddr>() {
            confinement.tcp_addresses.push(SocketAddr::new(address.to_canonical(), *port));
            continue;
        }
        let addresses = network.addresses_of_granted_name(host).await;
        if addresses.is_empty() {
            return Err(io::Error::other(format!("the host `{host}` in its `allow.sockets` was not found")));
        }
        for address in addresses {
            confinement.tcp_addresses.push(SocketAddr::new(address, *port));
            confinement.host_names.push((host.clone(), address));
        }
    }
    Ok(())
}
