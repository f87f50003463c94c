//! A plugin that uses each capability with no checks of its own, so that only the host's are tested.

use std::collections::BTreeMap;
use std::fs;
use std::net::{ToSocketAddrs, UdpSocket};

use toolcrib_sdk::http::Request;
use toolcrib_sdk::{Result, Skill, Step, Steps, Value, data, json, plugin, storage, tool, tools};

plugin! {
    tools: [file, hold_files, request, raw_socket, store, call, call_all, abandon, call_after, call_self, look_around],
    skills: [Relay],
}

/// Does one thing to a path.
#[tool]
fn file(action: &str, path: &str, #[default("")] other: &str) -> Result<String> {
    match action {
        "read" => return Ok(fs::read_to_string(path)?),
        "write" => fs::write(path, other)?,
        "remove" => fs::remove_file(path)?,
        "rename" => fs::rename(path, other)?,
        "link" => fs::hard_link(path, other)?,
        #[expect(deprecated, reason = "no other stable function makes a link on WASI")]
        "symlink" => fs::soft_link(path, other)?,
        _ => fs::create_dir(path)?,
    }
    Ok("done".into())
}

/// Opens a file so many times over.
#[tool]
fn hold_files(path: &str, count: usize) -> Result<usize> {
    Ok((0..count).map(|_| fs::File::open(path)).collect::<Result<Vec<_>, _>>()?.len())
}

/// Sends a request, and gives the body. With `shrug`, a failure is its result instead.
#[tool]
fn request(
    url: &str,
    #[default("GET")] method: &str,
    headers: Option<BTreeMap<String, String>>,
    #[default(0)] upload: usize,
    #[default(false)] shrug: bool,
) -> Result<String> {
    let mut request = Request::new(method, url)?;
    (request.headers, request.body) = (headers.into_iter().flatten().collect(), vec![b'x'; upload]);
    match request.send() {
        Err(error) if shrug => Ok(error.message().into()),
        // Only the text is passed on, as a guest that knows nothing of toolcrib's codes would.
        sent => Ok(String::from_utf8(sent.map_err(|error| error.message().to_owned())?.body)?),
    }
}

/// Says whether a UDP socket, a listening socket and a name lookup work.
#[tool]
fn raw_socket() -> [bool; 3] {
    let here = "127.0.0.1:0";
    [UdpSocket::bind(here).is_ok(), std::net::TcpListener::bind(here).is_ok(), "localhost:1".to_socket_addrs().is_ok()]
}

/// Does one thing to a key.
#[tool]
fn store(action: &str, key: &str, value: Option<Value>) -> Result<Value> {
    Ok(match action {
        "get" => json!(storage::get::<Value>(key)?),
        "set" => json!(storage::set(key, &value)?),
        "delete" => json!(storage::delete(key)?),
        "increment" => json!(storage::update(key, |count| count.unwrap_or(0) + 1)?),
        _ => json!(storage::keys(key)?),
    })
}

/// Calls another tool.
#[tool]
fn call(id: &str, args: Option<Value>) -> Result<Value> {
    tools::call(id, args.unwrap_or(json!({})))
}

/// Calls a tool with each of the arguments, all at once, and gives each result or error code.
#[tool]
fn call_all(id: &str, each: Vec<Value>) -> Vec<Value> {
    let outcomes = tools::call_all(each.into_iter().map(|args| (id, args)));
    outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(|error| error.code().into())).collect()
}

/// Starts a call and leaves it, once it has ended. Gives its ticket, and whether an earlier one was still to be had.
#[tool]
fn abandon(id: &str, slower: &str) -> Result<(String, bool)> {
    let is_left = tools::wait::<Value>(None).is_some();
    let ticket = tools::start(id, json!({}))?;
    tools::call_all([(slower, json!({"ms": 100}))]).remove(0)?;
    Ok((format!("{ticket:?}"), is_left))
}

/// Does one thing to a URL, a key or a path. Then it calls each tool with what came of that, whatever fails.
#[tool]
fn call_after(action: &str, target: &str, ids: Vec<String>) -> Result<Vec<Value>> {
    let seen = match action {
        "request" => request(target, "GET", None, 0, false)?.into(),
        "increment" => store(action, target, None)?,
        _ => file(action, target, "x")?.into(),
    };
    Ok(ids
        .iter()
        .map(|id| tools::call(id, json!({"seen": seen})).unwrap_or_else(|error| error.code().into()))
        .collect())
}

/// Calls itself for ever.
#[tool]
fn call_self() -> Result<Value> {
    tools::call("reach:call_self", json!({}))
}

/// Gives what it can see of the catalogue.
#[tool]
fn look_around(query: &str) -> Result<Value> {
    let found = tools::search(query, 100)?;
    let summary = tools::describe(found[0]["id"].as_str().unwrap_or_default())?["summary"].take();
    let ids: Vec<_> = found.iter().map(|tool| &tool["id"]).collect();
    Ok(json!({"namespaces": tools::namespaces()?, "found": ids, "summary": summary}))
}

struct Relay;

#[data]
struct Calls {
    ids: Vec<String>,
    /// Whether it goes on after a failure.
    #[serde(default)]
    shrug: bool,
}

impl Skill for Relay {
    const NAME: &str = "relay";
    const DESCRIPTION: &str = "Calls each tool.";

    type Input = Calls;

    /// Says how a call and a write fare.
    fn plan(Calls { ids, .. }: Calls) -> Result<Vec<Step>> {
        let codes = [tools::call(&ids[0], json!({})).err(), storage::set("planned", &1).err()];
        Ok(vec![Step::new(
            "first",
            &ids[0],
            json!({"refused": codes.map(|error| error.map(|it| it.code().to_owned()))}),
        )])
    }

    fn run(Calls { ids, shrug }: Calls, steps: &mut Steps) -> Result<()> {
        let call = |(n, id): (usize, &String)| steps.call(&n.to_string(), id, json!({"n": n})).err();
        ids.iter().enumerate().filter_map(call).find(|_| !shrug).map_or(Ok(()), Err)
    }
}
