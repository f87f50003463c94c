//! Searching, changing and holding a very large catalogue.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::guests::repository;
use crate::measure::{Target, compare, interleave, median, report};
use crate::server::{self, Server, run_tool};
use crate::{lister, openapi, peers};

const EACH: usize = 1000;
const QUERIES: [&str; 8] = [
    "create an issue",
    "list the pull requests of a repository",
    "delete a release asset",
    "who follows this user",
    "rerun a failed workflow job",
    "add a colaborator",
    "secret scanning alerts for an organization",
    "merge",
];

/// Made of GitHub's operations. Each source has a word of its own in each tool, and all its other words are common to all.
fn tools(operations: &[Value], source: usize) -> Vec<Value> {
    let tool = |operation: &Value| {
        let name = operation["operationId"].as_str().unwrap().replace(['/', '-'], "_");
        let details: String = operation["description"].as_str().unwrap_or_default().chars().take(300).collect();
        let description = format!("{} on site{source}. {details}", operation["summary"].as_str().unwrap());
        let parameter = |it: &Value| {
            let name = it["name"].as_str().or_else(|| it["$ref"].as_str()?.rsplit('/').next()).unwrap();
            (name.to_owned(), json!({"type": "string", "description": format!("The {name} to use.")}))
        };
        let properties = operation["parameters"].as_array().into_iter().flatten().map(parameter).collect();
        json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": Value::Object(properties)}})
    };
    operations.iter().cycle().skip(source * 100).take(EACH).map(tool).collect()
}

fn operations() -> Vec<Value> {
    let document: Value = serde_json::from_slice(&fs::read(repository().join(openapi::SPEC)).unwrap()).unwrap();
    let items = document["paths"].as_object().unwrap().values().flat_map(|item| item.as_object().unwrap().values());
    items.filter(|it| it["operationId"].is_string()).cloned().collect()
}

fn search(query: &str) -> String {
    json!({"name": "search_tools", "arguments": {"query": query}}).to_string()
}

/// A server that has all its tools, and the time that it then took to index them.
fn loaded(home: &TempDir, sources: usize) -> (Server, Duration) {
    let mut server = Server::toolcrib(home);
    (0..sources).for_each(|n| drop(server.meta("list_tools", json!({"backend_name": format!("s{n}"), "limit": 1}))));
    while server.meta("list_namespaces", json!({"limit": 100}))["namespaces"].as_array().unwrap().len()
        < (sources + 1).min(100)
    {
        std::thread::sleep(Duration::from_millis(100));
    }
    let start = Instant::now();
    server.succeed(&search("issue"));
    (server, start.elapsed())
}

pub fn run() {
    let operations = operations();
    let [small, large] =
        [10, 100].map(|count| lister::home((0..count).map(|n| (format!("s{n}"), tools(&operations, n)))));
    let ((mut few, _), (mut all, indexing)) = (loaded(&small, 10), loaded(&large, 100));
    let mut fastmcp = peers::fastmcp_search((0..10).map(|n| small.path().join(format!("s{n}.json"))));

    let ask = |server: &mut Server| QUERIES.iter().for_each(|query| server.succeed(&search(query)));
    let each = |time| time / QUERIES.len() as u32;
    let [ours, theirs] = interleave(10, [&mut || ask(&mut few), &mut || ask(&mut fastmcp)]).map(each);
    compare("FastMCP's search of 10,000 tools / ours", theirs, ours, Target::AtLeast(50.0));
    let [at_few, at_all] = interleave(200, [&mut || ask(&mut few), &mut || ask(&mut all)]).map(each);
    compare("a search of 100,000 tools / of 10,000", at_all, at_few, Target::AtMost(5.0));

    let mut change = |round| {
        let (mut tools, name) = (tools(&operations, round), format!("novel_{round}"));
        tools[0]["name"] = name.clone().into();
        fs::write(large.path().join("s0.json"), json!(tools).to_string()).unwrap();
        let known = all.meta("list_tools", json!({"backend_name": "s0", "limit": 1}))["tools"][0]["id"].take();
        all.call(&run_tool(known.as_str().unwrap(), json!({})));
        while !all.call(&json!({"name": "describe_tool", "arguments": {"tool_id": format!("s0:{name}")}}).to_string()) {
            std::thread::sleep(Duration::from_millis(20));
        }
        let start = Instant::now();
        assert_eq!(all.meta("search_tools", json!({"query": name}))["tools"][0]["name"], name);
        start.elapsed()
    };
    let one = median(&mut (1..10).map(&mut change).collect::<Vec<_>>());
    compare("indexing 100,000 tools / a change to 1,000 of them", indexing, one, Target::AtLeast(20.0));

    server::settle();
    report("MiB at 100,000 tools", all.resident_mib(), Target::AtMost(500.0), "from 100 running upstreams");
}
