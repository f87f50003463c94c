//! How well `search_tools` ranks, and how many tokens it saves.
//!
//! The data is a folder of sets. Each has `tools.jsonl`, whose lines are tool definitions with a `namespace`, and
//! `test.jsonl`, whose lines have a `query` and the IDs that are `relevant`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::guests::repository;
use crate::lister;
use crate::measure::{Target, report};
use crate::server::Server;

/// For BM25 and for hybrid.
const TARGETS: [(&str, [f64; 2]); 2] = [("livemcp", [67.0, 76.0]), ("metatool", [57.0, 71.0])];

fn read_lines(file: &Path) -> Vec<Value> {
    fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// With binary gains, and all that are relevant in the ideal ranking.
fn ndcg(found: &Value, relevant: &[Value]) -> f64 {
    let gain = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
    let hits = found["tools"].as_array().unwrap().iter().enumerate().filter(|(_, tool)| relevant.contains(&tool["id"]));
    hits.map(|(rank, _)| gain(rank)).sum::<f64>() / (0..relevant.len().min(10)).map(gain).sum::<f64>()
}

pub fn run(data: &Path) {
    let mut sets: Vec<_> = fs::read_dir(data).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    sets.sort();
    for set in sets {
        let (name, mut sources) = (set.file_name().unwrap().to_str().unwrap(), BTreeMap::<_, Vec<_>>::new());
        for mut tool in read_lines(&set.join("tools.jsonl")) {
            let namespace = tool.as_object_mut().unwrap().shift_remove("namespace").unwrap();
            sources.entry(namespace.as_str().unwrap().to_owned()).or_default().push(tool);
        }
        let (home, queries) = (lister::home(sources.clone()), read_lines(&set.join("test.jsonl")));
        let targets = TARGETS.iter().find(|(known, _)| *known == name).map(|(_, targets)| targets);
        for (strategy, at) in [("bm25", Some(0)), ("semantic", None), ("hybrid", Some(1))] {
            lister::configure(&home, strategy);
            let mut server = ready(&home, strategy != "bm25");
            let mut score = |it: &Value| {
                ndcg(
                    &server.meta("search_tools", json!({"query": it["query"], "limit": 10})),
                    it["relevant"].as_array().unwrap(),
                )
            };
            let mean = 100.0 * queries.iter().map(&mut score).sum::<f64>() / queries.len() as f64;
            let target = targets.zip(at).map_or(Target::None, |(targets, at)| Target::AtLeast(targets[at]));
            report(&format!("nDCG@10 on {name}, {strategy}"), mean, target, &format!("{} queries", queries.len()));
        }
        lister::configure(&home, "bm25");
        savings(&home, &sources.into_values().flatten().collect::<Vec<_>>(), &queries);
    }
}

/// A server that has every list and, if it `embeds`, every vector.
fn ready(home: &TempDir, embeds: bool) -> Server {
    // Unlike a server, these wait for all. What they save, the server then finds.
    for args in [&["upstream", "list"], &["search", "anything"]] {
        let output =
            Command::new(env!("CARGO_BIN_EXE_toolcrib")).args(args).env("TOOLCRIB_HOME", home.path()).output().unwrap();
        assert!(
            output.status.success() && !str::from_utf8(&output.stderr).unwrap().contains("words alone"),
            "{output:?}"
        );
    }
    let mut server = Server::toolcrib(home);
    // No tool has this word, so only its meaning can find any.
    while server.meta("search_tools", json!({"query": "zyzzyva"}))["tools"][0].is_null() && embeds {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    server
}

/// What a model is given of each tool.
fn as_a_model_sees(tools: &[Value]) -> String {
    let seen =
        |it: &Value| json!({"name": it["name"], "description": it["description"], "input_schema": it["inputSchema"]});
    tools.iter().map(seen).collect::<Value>().to_string()
}

fn savings(home: &TempDir, tools: &[Value], queries: &[Value]) {
    let mut server = ready(home, false);
    let own = as_a_model_sees(server.request("tools/list", json!({}))["tools"].as_array().unwrap());
    let mut look_up = |it: &Value| {
        let found = server.meta("search_tools", json!({"query": it["query"]}));
        format!("{found}{}", server.meta("describe_tool", json!({"tool_id": it["relevant"][0]})))
    };
    let texts = [as_a_model_sees(tools), own, queries.iter().map(&mut look_up).collect()];
    let files = [0, 1, 2].map(|n| home.path().join(format!("{n}.txt")));
    files.iter().zip(texts).for_each(|(file, text)| fs::write(file, text).unwrap());
    let counted = Command::new("node").arg(repository().join("tests/clients/tokens.js")).args(files).output().unwrap();
    let [all, own, looking]: [f64; 3] = serde_json::from_slice(&counted.stdout).unwrap();
    let looking = looking / queries.len() as f64;
    report("tokens in the 14 definitions", own, Target::AtMost(3000.0), "");
    let detail = format!("{all} against {own} + {looking:.0}");
    report(
        &format!("tokens of {} tools / those, a search and a describe", tools.len()),
        all / (own + looking),
        Target::None,
        &detail,
    );
}
