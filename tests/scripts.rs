//! `execute_code` on the built-in engines.

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_error, assert_mentions};

fn serve() -> Client {
    Home::with_engines().with("probe").into_server()
}

/// What JavaScript does wherever it runs.
pub fn javascript_cases() -> Vec<(&'static str, Value)> {
    vec![
        ("1 + 1", json!(2)),
        ("", Value::Null),
        ("'just a string'", json!("just a string")),
        ("const a = 1;\nreturn {a}", json!({"a": 1})),
        ("if (false) return 1;\n[2, 3].map(n => n * 2); // the end", json!([4, 6])),
        ("const __out = 1; return 2", json!(1)),
        ("__out = null; 2", Value::Null),
        ("{a: 1, b: 2}", json!({"a": 1, "b": 2})),
        ("async () => (await tools.call('local:ping')).message", json!("pong")),
        ("async function main() {\n  return await tools.call('local:ping', {})\n}", json!({"message": "pong"})),
        ("let n = 0;\nasync function main() { return ++n }\nmain()", json!(1)),
        ("export default async function run() { return 3 }", json!(3)),
        ("```js\nawait new Promise(done => setTimeout(done, 5, 'later'))\n```", json!("later")),
        ("setTimeout(() => { __out = 'late' }, 600)", json!("late")),
        ("setInterval(() => {}, 10); setTimeout(() => {}, 1e6); 'no wait'", json!("no wait")),
        (
            "const n = await tools.call('probe:echo', {value: 9007199254740993n});\n[typeof n, n + 1n]",
            json!(["bigint", 9007199254740994_u64]),
        ),
        (
            "await tools.call('probe:echo', {value: ['1234567890123456789', 0.12345678901234567, -(2n ** 63n)]})",
            json!(["1234567890123456789", 0.12345678901234567, i64::MIN]),
        ),
        (
            "[2n ** 70n, new Set([1]), new Map([['a', undefined]]), new Date(0), '\\\\ud800']",
            json!([1_u128 << 70, [1], {}, "1970-01-01T00:00:00.000Z", "\\ud800"]),
        ),
        (
            "try { await tools.call('probe:fail', {code: 'rate_limited'}) } catch (e) { return [e instanceof Error, e.code] }",
            json!([true, "rate_limited"]),
        ),
        ("(await tools.search('checksum', 1)).map(it => it.id)", json!(["text:hash"])),
        ("await tools.namespaces()", json!(["local", "probe", "text", "time"])),
        (
            "[(await tools.describe('local:ping')).tool.name, (await tools.examples('local:ping')).examples[0].title]",
            json!(["ping", "Ping"]),
        ),
        (
            "(await tools.chain([{tool_id: 'local:ping'}, {tool_id: 'probe:echo', bind: {value: 'previous.message'}}])).final",
            json!("pong"),
        ),
        (
            "await tools.chain([{tool_id: 'probe:panic'}]).catch(e => [e.code, e.details.results[0].error.code])",
            json!(["chain_step_failed", "execution_failed"]),
        ),
        ("(await tools.call('probe:echo', {value: 'é\\n'.repeat(100000)})).length", json!(200_000)),
        (
            "const url = new URL('../b?x=1+2#f', 'https://Example.com:443/a/c'); url.searchParams.append('é', '&'); url.port = 8; [url, url.searchParams.get('x')]",
            json!(["https://example.com:8/b?x=1+2&%C3%A9=%26#f", "1 2"]),
        ),
        (
            "const bytes = new TextEncoder().encode('é'); [bytes, new TextDecoder().decode(bytes), atob(btoa('hi'))]",
            json!([[195, 169], "é", "hi"]),
        ),
        (
            "const a = {d: new Date(5), m: new Map()}; a.m.set(1, a); const b = structuredClone(a); [b !== a, b.m.get(1) === b, +b.d]",
            json!([true, true, 5]),
        ),
        ("export async function main() { return 1 }\nexport {}", json!(1)),
        ("const main = async () => { return 5 };", json!(5)),
        ("// main() starts it\nasync function main() { return domain() }\nfunction domain() { return 2 }", json!(2)),
        ("async function run(tools) { return (await tools.namespaces())[0] }", json!("local")),
        ("function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }", Value::Null),
        ("function add(a, b) { return a + b }", Value::Null),
        ("__out = 0; const first = main();\nfunction main() { __out++ }", json!(1)),
        ("const a = 1, b = 2;\n{ a, b }", json!({"a": 1, "b": 2})),
        ("const a = 1; { total: a };", json!({"total": 1})),
        ("const a = 1\n// The result:\n{\n  x: a,\n  y: [\n    {a}\n  ]\n} // done", json!({"x": 1, "y": [{"a": 1}]})),
        ("let a = 1;\nif (a > 1)\n{ a }", Value::Null),
        ("const a = 1, b = 2;\n{a, b}; // one; two", json!({"a": 1, "b": 2})),
        ("const net = 100;\nnet\n  // with the tax\n  + 20; /* one */\n// two", json!(120)),
        ("let n = 0\nfor (const x of [1, 2]) { n += x }\n[n, 'a; // b']", json!([3, "a; // b"])),
        ("`${['a'].map(n => `export const ${n} = 1;`)}`", json!("export const a = 1;")),
        ("['Oak', 'O’Neil', '—'].sort((a, b) => a.localeCompare(b))", json!(["—", "O’Neil", "Oak"])),
        (
            "const b = Buffer.from({type: 'Buffer', data: [97, 98, 97]});\n[b.includes('ba'), b.indexOf('a', -1), b.lastIndexOf(98), Buffer.concat([b, b], 4).toString()]",
            json!([true, 2, 1, "abaa"]),
        ),
        ("[new Map([['a', 1]]).keys(), 'a1'.matchAll(/\\d/g), /a/g]", json!([["a"], [["1"]], "/a/g"])),
        ("__out = new Promise(done => setTimeout(done, 700, 'late')); 1", json!("late")),
        ("const first = await Promise.race([1, new Promise((_, fail) => setTimeout(fail, 1e6))]);", Value::Null),
        (
            "[await tools.search('time', {limit: 2}), await tools.search({query: 'checksum', limit: 1})].map(it => it.length)",
            json!([2, 1]),
        ),
        (
            "[(1234567.891).toLocaleString('en-US'), (-1.005).toLocaleString('en-US', {style: 'currency', currency: 'USD'}), new Intl.NumberFormat('en', {style: 'percent'}).format(0.256)]",
            json!(["1,234,567.891", "-$1.01", "26%"]),
        ),
        (
            "const d = new Date('2024-03-05T15:04:05Z'), timeZone = 'UTC';\n[d.toLocaleDateString('en-US', {timeZone}), d.toLocaleString('en-US', {timeZone, dateStyle: 'full'}), d.toLocaleTimeString('en-US', {timeZone, hour12: false})]",
            json!(["3/5/2024", "Tuesday, March 5, 2024", "15:04:05"]),
        ),
        (
            "['f10', 'F2', 'éa', 'Eb', 'a'].sort((a, b) => a.localeCompare(b, 'en', {numeric: true}))",
            json!(["a", "éa", "Eb", "F2", "f10"]),
        ),
        (
            "[Buffer.from('é?').toString('base64'), Buffer.from('w6k_', 'base64url').toString(), Buffer.from('c3a9', 'hex').toString('hex')]",
            json!(["w6k/", "é?", "c3a9"]),
        ),
    ]
}

/// The same for Python.
pub fn python_cases() -> Vec<(&'static str, Value)> {
    vec![
        ("1 + 1", json!(2)),
        ("x = 1", Value::Null),
        ("__out = {'a': (1, 2)}\n5", json!({"a": [1, 2]})),
        ("```python\n    a = 2\n    a * 2\n```", json!(4)),
        (
            "from math import *\nn: int = 0\ndef bump():\n    global n\n    n += 1\nbump()\ntry:\n    return n + floor(pi)\nexcept:\n    return 0",
            json!(4),
        ),
        ("async def main():\n    return await tools.call('local:ping')", json!({"message": "pong"})),
        ("(await tools.call('local:ping', {}))['message']", json!("pong")),
        (
            "import asyncio\nasync def f(n):\n    await asyncio.sleep(0.01)\n    return n\nawait asyncio.gather(f(1), f(2))",
            json!([1, 2]),
        ),
        ("import asyncio\nasync def f():\n    return await asyncio.to_thread(len, 'ab')\nasyncio.run(f())", json!(2)),
        ("import sys\n__out = __name__\nsys.exit(0)", json!("__main__")),
        ("tools.call('probe:echo', value=9007199254740993) + 1", json!(9007199254740994_u64)),
        (
            "import datetime, decimal\n[2**70, {3, 1}, {(1, 2): b'x'}, datetime.date(2020, 1, 2), decimal.Decimal('0.10')]",
            json!([1_u128 << 70, [1, 3], {"(1, 2)": "x"}, "2020-01-02", "0.10"]),
        ),
        (
            "import dataclasses, enum\nclass E(enum.Enum):\n    A = 'a'\n@dataclasses.dataclass\nclass P:\n    e: E\nP(E.A)",
            json!({"e": "a"}),
        ),
        (
            "try:\n    tools.call('probe:fail', {'code': 'rate_limited'})\nexcept Exception as e:\n    [e.code, e.message == str(e)]",
            json!(["rate_limited", true]),
        ),
        (
            "[tools.search('checksum', 1)[0]['id'], tools.namespaces()[0], tools.examples('local:ping')['examples'][0]['title']]",
            json!(["text:hash", "local", "Ping"]),
        ),
        ("import tools\ntools.chain([{'tool_id': 'local:ping'}])['final']", json!({"message": "pong"})),
        (
            "try:\n    tools.chain([{'tool_id': 'probe:panic'}])\nexcept ToolError as e:\n    e.code",
            json!("chain_step_failed"),
        ),
        ("len(tools.call('probe:echo', {'value': 'é\\n' * 100000}))", json!(200_000)),
        ("import asyncio\nasync def run():\n    return await asyncio.sleep(0.01, 1)", json!(1)),
        ("def main(tools):\n    return domain(tools)\ndef domain(it):\n    return it.namespaces()[0]", json!("local")),
        ("def add(a, b):\n    return a + b", Value::Null),
        ("import collections\ncollections.namedtuple('Row', 'a b')('US', 'DE')", json!(["US", "DE"])),
        (
            "import datetime, enum, ipaddress\n{enum.Enum('E', {'A': 'a'}).A: ipaddress.ip_network('10.0.0.0/8'), datetime.datetime(2020, 1, 2): range(1)}",
            json!({"a": "10.0.0.0/8", "2020-01-02T00:00:00": [0]}),
        ),
        (
            "import asyncio\necho = lambda n: tools.call('probe:echo', value=[n])\nawait asyncio.gather(echo(1), asyncio.wait_for(echo(2), 5), asyncio.create_task(echo(3)))",
            json!([[1], [2], [3]]),
        ),
        ("import asyncio\n# There is no asyncio.run() here.\nawait asyncio.sleep(0.01, 1)", json!(1)),
        ("from asyncio import run, sleep\nreturn run(sleep(0.01, 1))", json!(1)),
        ("import asyncio\nreturn asyncio.new_event_loop().run_until_complete(asyncio.sleep(0.01, 1))", json!(1)),
        (
            "from concurrent.futures import ThreadPoolExecutor\nwith ThreadPoolExecutor(2) as pool:\n    list(pool.map(lambda n: tools.call('probe:echo', value=n), [1, 2]))",
            json!([1, 2]),
        ),
        (
            "[tools.call(id='probe:echo', args={'value': 1}), tools.describe(id='local:ping')['tool']['name']]",
            json!([1, "ping"]),
        ),
        (
            "import dataclasses, typing\n@dataclasses.dataclass\nclass P:\n    x: int\n    K: typing.ClassVar[int] = 3\nP(1)",
            json!({"x": 1}),
        ),
        ("import sys, time\n[len(sys.argv), time.process_time() >= 0]", json!([1, true])),
    ]
}

/// Scripts that fail wherever they run: the language, the code, the line, and a part of the message.
pub const UNCAUGHT: &[(&str, &str, u64, &str)] = &[
    ("js", "console.log('before')\n\nnull.x", 3, "TypeError"),
    ("js", "console.log('before')\nconst {a} = [][0]", 2, "TypeError"),
    (
        "js",
        "```js\nconsole.log('before')\nawait tools.call('probe:fail', {code: 'x'})\n```",
        3,
        "`probe:fail` failed with execution_failed",
    ),
    ("js", "console.log('before')\ntools.call('local:pong');\n1", 2, "`local:ping`"),
    ("js", "console.log('before')\nsetTimeout(() => {\n  throw new RangeError('late')\n})", 3, "RangeError: late"),
    ("js", "console.log('before')\nconst f = () => f() + 1;\nf()", 2, "RangeError"),
    ("js", "class E extends Error { constructor() { super('own') } }\n\nthrow new E()", 3, "own"),
    ("js", "\nPromise.reject(new Error('lost'));\n1", 2, "never awaited"),
    ("py", "print('before')\ndef f():\n    return 1 / 0\nf()", 3, "ZeroDivisionError"),
    (
        "py",
        "\n```\nprint('before')\ntools.call('probe:fail', {'code': 'x'})\n```",
        4,
        "`probe:fail` failed with execution_failed",
    ),
    ("py", "print('before')\ndef f(): return f()\nreturn f()", 2, "RecursionError"),
];

#[track_caller]
pub fn check_uncaught(client: &mut Client, cases: &[(&str, &str, u64, &str)]) {
    for (language, code, line, mention) in cases {
        let result = client.exec(language, code);
        assert_error(&result["error"], "execution_failed", mention);
        assert_eq!(result["error"]["details"]["line"], *line, "{code}\n{result}");
        assert_mentions(result["error"]["message"].as_str().unwrap(), &format!("line {line}"));
        assert_eq!(result["stdout"], if code.contains("'before'") { "before\n" } else { "" }, "{code}");
    }
}

#[test]
fn javascript_is_run_as_models_write_it() {
    let mut client = serve();
    client.check_values("JS", &javascript_cases());
    client.check_values("typescript", &javascript_cases());
    client.check_values(
        "javascript",
        &[
            ("try { null.x } catch (e) { e.name }", json!("TypeError")),
            ("#!/usr/bin/env node\nexport const a = 1\nexport default {a}", json!({"a": 1})),
            ("'use strict'; __out = (function () { return typeof this })()", json!("undefined")),
            ("const n: number = 1; n", json!(1)),
            (
                "[(1234n).toLocaleString(), new Date(0).toLocaleString(), 'a'.localeCompare('B')]",
                json!(["1,234", "1/1/1970, 12:00:00 AM", -1]),
            ),
            ("const tools = 1, URL = 2; tools + URL", json!(3)),
            ("JSON.stringify([2n ** 60n])", json!("[1152921504606846976]")),
            ("const f = n => n ? 1 + f(n - 1) : 0; f(1000)", json!(1000)),
            ("/^[0-9a-f-]{14}4[0-9a-f-]{21}$/.test(crypto.randomUUID())", json!(true)),
            ("[typeof require, typeof fetch, typeof process, typeof std]", json!(vec!["undefined"; 4])),
        ],
    );
}

#[test]
fn typescript_loses_its_types_and_keeps_its_lines() {
    let code = "import type {X} from 'x';\ninterface P {\n  n: number\n}\nenum E { A = 2, B }\n\
        class C<T> { constructor(private readonly p: P) {} get = () => this.p!.n as number }\n";
    let mut client = serve();
    client.check_values("ts", &[(&format!("{code}new C<string>({{n: E.B}} satisfies P).get()"), json!(3))]);
    check_uncaught(
        &mut client,
        &[
            ("ts", &format!("{code}const c = [1,\n  2,\n  (E as any).x.y]"), 9, "TypeError"),
            ("ts", &format!("{code}throw 'words'"), 7, "words"),
            ("ts", &format!("{code}let x: = 1"), 7, "SyntaxError"),
        ],
    );
}

#[test]
fn python_is_run_as_models_write_it() {
    serve().check_values("Py", &python_cases());
}

#[test]
fn python_has_its_standard_library() {
    let imports = "import json, re, math, datetime, time, random, collections, itertools, functools, statistics, \
        decimal, csv, io, base64, hashlib, uuid, urllib.parse, dataclasses, enum, typing, textwrap, sqlite3, zoneinfo\n";
    let cases = [
        (
            "datetime.datetime.strptime('2024-07-01 12', '%Y-%m-%d %H').replace(tzinfo=zoneinfo.ZoneInfo('Europe/Prague'))",
            json!("2024-07-01T12:00:00+02:00"),
        ),
        (
            "db = sqlite3.connect(':memory:')\ndb.row_factory = sqlite3.Row\ndb.execute('select 6 * 7 as n').fetchall()",
            json!([{"n": 42}]),
        ),
        (
            "[hashlib.sha256(b'').hexdigest()[:8], uuid.uuid4().version, statistics.median([1, 3])]",
            json!(["e3b0c442", 4, 2.0]),
        ),
        (
            "db = sqlite3.connect(':memory:')\ndb.execute('create table t(a)')\ndb.executemany('insert into t values(?)', [(str(n) * 200,) for n in range(8000)])\nlen(db.execute('select a from t order by a desc').fetchall())",
            json!(8000),
        ),
        ("import asyncio\nasyncio.get_event_loop().run_until_complete(asyncio.sleep(0.01, 1))", json!(1)),
        ("list(csv.DictReader(io.StringIO('a,b\\n1,\"2,3\"')))", json!([{"a": "1", "b": "2,3"}])),
        (
            "['ž'.encode('cp1250').hex(), 'é.x'.encode('idna'), urllib.parse.quote('é')]",
            json!(["9e", "xn--9ca.x", "%C3%A9"]),
        ),
        (
            "import xml.etree.ElementTree as tree, tomllib, gzip\n[tree.fromstring('<a>b</a>').text, tomllib.loads('a = 1'), gzip.decompress(gzip.compress(b'c'))]",
            json!(["b", {"a": 1}, "c"]),
        ),
        (
            "start = time.monotonic()\ntime.sleep(0.01)\n[time.monotonic() > start, datetime.datetime.now().year > 2024]",
            json!([true, true]),
        ),
    ];
    let mut client = serve();
    cases.into_iter().for_each(|(code, value)| client.check_values("python", &[(&format!("{imports}{code}"), value)]));
}

#[test]
fn what_is_printed_comes_back_by_channel() {
    let mut client = serve();
    let result = client.exec(
        "js",
        "const a = {n: 1n}; a.a = a; console.log('%s!', 'é', [a], new Map([[1, 2]])); console.error(new Error('no'))",
    );
    assert_eq!(
        (&result["stdout"], &result["stderr"]),
        (&json!("é! [{\"n\":1,\"a\":[Circular]}] Map{1:2}\n"), &json!("Error: no\n"))
    );
    let result = client.exec("py", "import sys\nprint('é', end='')\nprint('no', file=sys.stderr)");
    assert_eq!((&result["stdout"], &result["stderr"]), (&json!("é"), &json!("no\n")));
    let result = client.exec("py", "import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer)\nprint('own')");
    assert_eq!(result["stdout"], "own\n");
    let result = client.exec("js", "const keys = new Set([1]).keys(); console.groupCollapsed(keys, /a/); [...keys]");
    assert_eq!((&result["stdout"], &result["value"]), (&json!("[1] /a/\n"), &json!([1])));
    let result = client.exec("js", "setTimeout(() => {}, 1e6); 1");
    assert_mentions(result["stderr"].as_str().unwrap(), "1 timer(s) were dropped");
    assert_eq!(client.log(), "");
}

#[test]
fn a_value_that_was_not_awaited_is_an_error() {
    let mut client = serve();
    for (language, code) in [("js", "[1].map(async n => n)"), ("py", "async def f(n): return n\n[f(1)]")] {
        assert_error(&client.exec(language, code)["error"], "execution_failed", "await it");
    }
}

#[test]
fn an_uncaught_error_has_its_line_and_the_output_so_far() {
    let mut client = serve();
    check_uncaught(&mut client, UNCAUGHT);
    check_uncaught(
        &mut client,
        &[
            ("js", "1;\nlet = = 2", 2, "SyntaxError"),
            ("js", "1;\nif (true) {\n\n", 2, "SyntaxError"),
            ("js", "let a;\n\nlet a", 3, "SyntaxError"),
            ("js", "console.log('before')\nthrow {plain: true}", 2, "plain"),
            ("js", "\nimport fs from 'fs'", 2, "use `tools`"),
            ("js", "\nrequire('fs')", 2, "use `tools`"),
            ("js", "\nawait fetch('http://127.0.0.1:1')", 2, "use `tools`"),
            ("js", "const a = {};\na.map(n => n)", 2, "not a function, in `a.map(n => n)`"),
            ("js", "\nmodule.exports = 1", 2, "`return` its value"),
            ("js", "\nnew AbortController()", 2, "`Promise.race`"),
            ("js", "\ncrypto.subtle.digest()", 2, "text:hash"),
            ("js", "\nnew Date().toLocaleString('en-US', {timeZone: 'Asia/Tokyo'})", 2, "time:convert"),
            ("js", "\n1.5.toLocaleString('de-DE')", 2, "the locale de-DE"),
            ("js", "\n1.5.toLocaleString('en', {notation: 'compact'})", 2, "the option notation"),
            ("py", "1\ndef f(:", 2, "SyntaxError"),
            ("py", "\nopen('/etc/passwd')", 2, "through `tools`"),
            ("py", "import socket\nsocket.create_connection(('127.0.0.1', 1))", 2, "through `tools`"),
            ("py", "\nimport numpy", 2, "standard library"),
            ("py", "import os\nos.environ['PATH']", 2, "KeyError"),
            ("py", "\nexit(3)", 2, "SystemExit: 3"),
        ],
    );
}

#[test]
fn a_script_that_cannot_end_well_ends_clearly_and_the_next_is_clean() {
    let mut client = Home::with_engines().with("probe").config("execution: {max_output: 100KiB}").into_server();
    let say = |language| if language == "js" { "console.log('before');\n" } else { "print('before')\n" };
    for (language, code, expected, limit) in [
        ("js", "try { for (;;); } catch {}", "timeout", None),
        ("js", "for (;;) await 0", "timeout", None),
        ("js", "await new Promise(done => setTimeout(done, 1e6))", "timeout", None),
        ("js", "await new Promise(() => {})", "execution_failed", None),
        ("js", "const a = []; a.push(a); a", "execution_failed", None),
        ("js", "let a = []; for (let n = 0; n < 500; n++) a = [a]; a", "execution_failed", None),
        (
            "js",
            "const all = []; for (;;) try { all.push(new ArrayBuffer(1 << 26)) } catch {}",
            "limit_exceeded",
            Some("memory"),
        ),
        ("js", "for (;;) try { console.log('x'.repeat(999)) } catch {}", "limit_exceeded", Some("output")),
        ("js", "'x'.repeat(17 << 20)", "limit_exceeded", Some("output")),
        ("js", "for (;;) try { await tools.call('local:ping') } catch {}", "limit_exceeded", Some("tool_calls")),
        (
            "js",
            "await Promise.allSettled(Array.from({length: 999}, () => tools.call('local:ping')))",
            "limit_exceeded",
            Some("tool_calls"),
        ),
        ("py", "while True:\n    try: pass\n    except BaseException: pass", "timeout", None),
        ("py", "import time\ntime.sleep(1000)", "timeout", None),
        ("py", "import asyncio\nawait asyncio.Event().wait()", "execution_failed", None),
        ("py", "a = []\na.append(a)\na", "execution_failed", None),
        ("py", "try: bytearray(1 << 30)\nexcept MemoryError: pass", "limit_exceeded", Some("memory")),
        ("py", "[0] * 2_000_000_000", "limit_exceeded", Some("memory")),
        (
            "py",
            "while True:\n    try: print('x' * 999)\n    except BaseException: pass",
            "limit_exceeded",
            Some("output"),
        ),
        (
            "py",
            "while True:\n    try: tools.call('local:ping')\n    except BaseException: pass",
            "limit_exceeded",
            Some("tool_calls"),
        ),
    ] {
        let timeout = (expected == "timeout").then_some(2000);
        let input = json!({"language": language, "code": format!("{}{code}", say(language)), "timeout_ms": timeout});
        let result = client.meta("execute_code", input);
        let (error, stdout) = (&result["error"], result["stdout"].as_str().unwrap());
        assert_eq!((&error["code"], &error["details"]["limit"]), (&json!(expected), &json!(limit)), "{code}: {error}");
        assert!(stdout.starts_with("before\n") && stdout.len() < 70_000, "{code}");
        client.check_values(language, &[("6 * 7", json!(42))]);
    }
    assert_error(&client.exec("js", &" ".repeat((1 << 20) + 1))["error"], "limit_exceeded", "bytes");
}

#[test]
fn a_request_can_lower_a_limit_and_not_raise_it() {
    let mut client = Home::with_engines().config("execution: {max_tool_calls: 3, timeout: 2s}").into_server();
    let mut run = |code: &str, calls, ms| {
        client.meta("execute_code", json!({"language": "js", "code": code, "max_tool_calls": calls, "timeout_ms": ms}))
    };
    let pings = |count| format!("for (let n = 0; n < {count}; n++) await tools.call('local:ping')");
    assert!(run(&pings(3), 100, 0)["error"].is_null());
    assert_eq!(run(&pings(4), 100, 0)["error"]["details"]["max"], 3);
    assert_eq!(run(&pings(2), 1, 0)["error"]["details"]["max"], 1);
    assert_eq!(run("for (;;);", 1, 1_000_000)["error"]["details"]["timeout_ms"], 2000);
}

#[test]
fn nothing_passes_from_one_run_to_the_next() {
    let mut client = serve();
    for (language, code) in [
        (
            "js",
            "globalThis.n = Array.prototype.n = ([].n ?? globalThis.n ?? 0) + 1; [n, Math.random(), crypto.randomUUID()]",
        ),
        (
            "py",
            "import random, uuid\nrandom.n = getattr(random, 'n', 0) + 1\n[random.n, random.random(), uuid.uuid4()]",
        ),
    ] {
        let [first, second] = [(); 2].map(|()| client.exec(language, code)["value"].take());
        assert_eq!((&first[0], &second[0]), (&json!(1), &json!(1)));
        assert!(first[1] != second[1] && first[2] != second[2], "{first} {second}");
    }
}

#[test]
fn calls_under_promise_all_run_at_the_same_time() {
    let code = "const order = [];\n\
        const slow = tools.call('probe:sleep', {ms: 1000000});\n\
        await Promise.all([1, 2].map(value => tools.call('probe:echo', {value}).then(n => order.push(n))));\n\
        console.log(order.length); await tools.call('probe:panic')";
    let result = serve().exec("js", code);
    assert_eq!(
        (&result["stdout"], &result["error"]["details"]["cause"]["tool_id"]),
        (&json!("2\n"), &json!("probe:panic"))
    );
}

#[test]
fn an_engine_is_compiled_at_its_first_use_with_progress_and_off_the_clock() {
    let home = Home::cold();
    let mut client = home.serve();
    client.meta("list_tools", json!({}));
    assert_eq!(std::fs::read_dir(home.path("cache/components-v1")).unwrap().count(), 0);

    let arguments = json!({"language": "js", "code": "6 * 7", "timeout_ms": 1000});
    let call = json!({"name": "execute_code", "arguments": arguments, "_meta": {"progressToken": 1}});
    let id = client.send("tools/call", call);
    assert_eq!(client.result("execute_code", id)["value"], 42);
    assert_mentions(client.backlog[0]["params"]["message"].as_str().unwrap(), "compiling");

    let again = home.run(&["exec", "-v", "-l", "js", "-e", "6 * 7"]);
    assert!(again.stdout == "42\n" && !again.stderr.contains("compiling"), "{again:?}");
}

#[test]
fn a_tool_is_described_with_its_signature() {
    let described = Home::new().into_server().meta("describe_tool", json!({"tool_id": "local:ping"}));
    assert_eq!(described["signature"], r#"tools.call(id: "local:ping", args: {}): Promise<{message: string}>"#);
}
