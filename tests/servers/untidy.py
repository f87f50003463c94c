"""An MCP server that misbehaves to order. Its one argument is a JSON object of options.

It appends its process ID, and each message that it receives, to `<name>.jsonl` in its working directory. If there is a
`<name>.tools.json` there, it lists that in place of its own tools.
"""

import http.server
import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

options = json.loads(sys.argv[1])
name = options["name"]
revision = options.get("revision", "2025-11-25")
is_stateless = revision >= "2026"
lock = threading.Lock()
stream = queue.Queue()
answers = queue.Queue()
roots = []
TOOLS = ["echo", "whoami", "result", "raw", "fail", "crash", "hang", "freeze", "steps", "env", "notify", "ask", "log"]
FORM = {"message": "Who?", "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}}}


def note(event):
    with lock, open(f"{name}.jsonl", "a") as file:
        file.write(json.dumps(event) + "\n")


def write(line):
    if options.get("sse"):
        return stream.put(line)
    with lock:
        sys.stdout.buffer.write(line.encode() + b"\n")
        sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def list_tools(cursor):
    own = Path(f"{name}.tools.json")
    usual = [{"name": it, "description": f"Does {it}.", "inputSchema": {"type": "object"}} for it in TOOLS]
    tools = json.loads(own.read_text()) if own.exists() else usual
    if options.get("paging") == "stuck":
        return {"tools": tools, "nextCursor": "again"}
    if options.get("paging") == "thirds":
        page = int(cursor or 0)
        return {"tools": tools[page::3], "nextCursor": str(page + 1) if page < 2 else None}
    return {"tools": tools}


def call(request, params):
    """Gives the result, or None if there is to be none."""
    args, meta = params.get("arguments", {}), params.get("_meta", {})
    match params["name"]:
        case "whoami":
            return text(name)
        case "result":
            return args["result"]
        case "raw":
            padding = "x" * args.get("pad", 0)
            write(args["line"].replace("ID", json.dumps(request)).replace("PAD", padding))
        case "fail":
            send(id=request, error=args["error"])
        case "crash":
            print("about to crash", os.environ.get("TOKEN", ""), file=sys.stderr, flush=True)
            os._exit(3)
        case "hang" | "freeze":
            send(method="notifications/progress", params={"progressToken": meta["progressToken"], "progress": 0})
        case "steps":
            for step in range(args["count"]):
                time.sleep(args.get("seconds", 0))
                report = {"progressToken": meta["progressToken"], "progress": step + 1, "message": f"step {step + 1}"}
                send(method="notifications/progress", params=report)
            return text("done")
        case "env":
            return text(json.dumps({"env": dict(os.environ), "cwd": os.getcwd(), "args": sys.argv[2:]}))
        case "notify":
            send(method=args["method"], params=args.get("params", {}))
            return text("sent")
        case "log":
            for level in ["debug", "error"]:
                send(method="notifications/message", params={"level": level, "data": f"{level} of {name}"})
            return text("logged")
        case "roots":
            # As many servers do, it asks once and remembers.
            if not roots:
                send(id=request, method="roots/list")
                roots.extend(answers.get().get("result", {}).get("roots", []))
            return text(json.dumps(roots))
        case "ask" if is_stateless:
            if params.get("requestState") == "asked":
                return text(json.dumps({"result": params["inputResponses"]["who"]}))
            question = {"method": "elicitation/create", "params": FORM}
            return {"resultType": "input_required", "inputRequests": {"who": question}, "requestState": "asked"}
        case "ask":
            send(id=request, method="elicitation/create", params=FORM)
            if args.get("withdraw"):
                return send(method="notifications/cancelled", params={"requestId": request})
            answer = answers.get()
            return text(json.dumps({key: answer[key] for key in ["result", "error"] if key in answer}))
        case _:
            return {**text(options.get("remark", json.dumps(args))), "structuredContent": args}


def answer(message):
    request, params = message["id"], message.get("params", {})
    capabilities = {"tools": {"listChanged": True}, "logging": {}}
    capabilities |= {"resources": {"subscribe": True}, "prompts": {}} if options.get("library") else {}
    match message["method"], is_stateless:
        case "initialize", False:
            info = {"name": "untidy", "version": "1"}
            result = {"protocolVersion": revision, "capabilities": capabilities, "serverInfo": info}
        case "server/discover", True:
            result = {"supportedVersions": [revision], "capabilities": capabilities}
        case "subscriptions/listen", True:
            tag = {"io.modelcontextprotocol/subscriptionId": request}
            return send(method="notifications/subscriptions/acknowledged", params={**params, "_meta": tag})
        case "tools/list", _:
            result = list_tools(params.get("cursor"))
        case "tools/call", _:
            result = call(request, params)
        case "resources/list", _:
            result = {"resources": [{"uri": uri, "name": uri} for uri in ["memo://shared", f"memo://{name}"]]}
        case "resources/templates/list", _:
            result = {"resourceTemplates": [{"uriTemplate": name + "://{id}/text", "name": "texts"}]}
        case "resources/read", _:
            result = {"contents": [{"uri": params["uri"], "text": name}]}
        case "prompts/list", _:
            result = {"prompts": [{"name": "greet", "title": "Greet", "arguments": [{"name": "who"}]}]}
        case "prompts/get", _:
            words = {"type": "text", "text": f"{name} greets {params['arguments']['who']}"}
            result = {"messages": [{"role": "user", "content": words}]}
        case "completion/complete", _:
            result = {"completion": {"values": [name, params["ref"].get("name") or params["ref"]["uri"]]}}
        case "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe", False:
            result = {}
        case _:
            return send(id=request, error={"code": -32601, "message": "no such method"})
    if result is not None:
        send(id=request, result={"resultType": "complete", **result} if is_stateless else result)


def receive(line):
    message = json.loads(line)
    note(message)
    if "echo" in options:
        write(options["echo"] + json.dumps(message))
    if message.get("method") == "server/discover" and "probed" in options:
        options["silent"] = options["probed"] == "hangs"
        return os._exit(1) if options["probed"] == "exits" else None
    if "method" not in message:
        answers.put(message)
    elif "id" in message and not options.get("silent"):
        threading.Thread(target=answer, args=[message], daemon=True).start()
    if message.get("params", {}).get("name") == "freeze":
        options["silent"] = True


class LegacySse(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f": hello\r\nevent: endpoint\r\ndata: {options['sse']}\r\n\r\n".encode())
        while True:
            self.wfile.write(f"event: message\ndata: {stream.get()}\n\n".encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        is_endpoint = self.path == "/deep/messages?session=a%20b&n=1"
        self.send_response(202 if is_endpoint else 405)
        self.end_headers()
        if is_endpoint:
            receive(body)


note({"pid": os.getpid()})
for line in options.get("banner", []):
    write(line)
if options.get("exit"):
    sys.exit(options["exit"])
if options.get("sse"):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), LegacySse)
    note({"port": server.server_port})
    threading.Thread(target=server.serve_forever, daemon=True).start()
for line in sys.stdin.buffer:
    receive(line)
