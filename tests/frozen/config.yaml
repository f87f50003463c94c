server: {name: frozen, version: "1.2.3"}
transport:
  type: streamable
  http:
    host: 127.0.0.1
    port: 8080
    path: /rpc
    read_header_timeout: 5s
    allowed_origins: ["https://app.example.com"]
    allowed_hosts: [mcp.example.com]
    max_connections: 100
    tls: {enabled: false, cert: "", key: ""}
  streamable: {stateless: true, json_response: true, session_timeout: 1h30m, max_sessions: 10}
health: {enabled: true, http_path: /alive}
expose: {meta_tools: true, direct: ["text:count"]}
notify: {tool_list_changed: true, debounce: 10ms}
providers:
  search_tools: {enabled: true}
  list_tools: {enabled: true}
  list_namespaces: {enabled: true}
  describe_tool: {enabled: true}
  list_tool_examples: {enabled: true}
  run_tool: {enabled: true}
  run_chain: {enabled: false}
  execute_code: {enabled: true, sandbox: standard}
  list_toolsets: {enabled: true}
  describe_toolset: {enabled: true}
  list_skills: {enabled: true}
  describe_skill: {enabled: true}
  plan_skill: {enabled: true}
  run_skill: {enabled: true}
search:
  strategy: lexical
  bm25: {name_boost: 4, namespace_boost: 1, tags_boost: 1, max_docs: 0, max_doctext_len: 0}
  semantic: {model: all-MiniLM-L6-v2, weight: 0.4, embedder: "", config: {}}
execution:
  timeout: 20s
  max_tool_calls: 10
  max_chain_steps: 4
  max_output: 64KiB
  backend: wasm
  docker:
    image: ""
    languages: {ruby: {image: "ruby:3", command: [ruby, "-"]}}
    memory: 128MiB
    cpus: 0.5
    pids: 32
    concurrency: 2
network: {ca_file: ca.pem}

plugin_dirs: [more]
plugins:
  notes:
    component: builtin:files
    config: {}
    allow:
      files: [{path: ./notes, mount: /notes, write: false, exposes_host: false}]
      http: ["https://api.example.com", {origin: "https://*.example.org", private: true}]
      env: [TZ]
      tools: ["text:*"]
      storage: true
      languages: []
    credentials: [{origin: "https://api.example.com", header: X-Key, value: "${NO_SUCH_VARIABLE:-a default}"}]
    instance: kept
    limits: {memory: 64MiB, timeout: 5s, output: 1 MB, response: 1MiB, storage: 1MiB, concurrency: 2, queue: 8, idle: 1m}
    namespace: memo
    disabled: false
    prefix: true
    require_confirmation: false
    confirm_when: "name == 'write'"
    tags: [own]
    include: ["*"]
    exclude: [search]
    overrides:
      read:
        description: Reads a note.
        tags: [reading]
        notes: They are short.
        examples: [{id: first, title: The first, description: Reads it., args: {path: /notes/a}, resultHint: Its text}]

mcpServers:
  git:
    command: git-server
    args: [--quiet]
    env: {LANG: C}
    envFile: git.env
    cwd: .
    type: stdio
    protocol_version: "2025-06-18"
    timeout: 10s
    startup_timeout: 5s
    idle_timeout: 5m
    max_retries: 1
    pin: true
    enabled: false
    includeTools: [log]
    excludeTools: [push]
  wiki:
    url: https://wiki.example.com/mcp
    headers: {X-Team: tools}
    oauth: {client_id: frozen, client_secret: "${file:secret.txt}", scopes: [read], callback_port: 8765}
    disabled: true
  docs: {url: "https://docs.example.com/mcp", oauth: {client_metadata_url: "https://example.com/client.json"}, disabled: true}
backends:
  mcp: [{name: older, url: "https://older.example.com/mcp", disabled: true}]
  mcp_refresh: {interval: 5m, jitter: 1s, stale_after: 10m, on_demand: false}
  local: {enabled: false, paths: [], watch: false}

toolsets:
  - name: core
    description: The usual.
    namespace_filters: [text, memo]
    tag_filters: []
    allow_ids: ["*"]
    deny_ids: ["text:hash"]
    skills: ["*"]
    policy: allow_all
skill_dirs: [skills]
skills:
  - name: measure
    description: Counts the words of a note.
    toolset_id: "toolset:core"
    input_schema: {type: object}
    steps:
      - {id: count, tool_id: "text:count", inputs: {}, bind: {text: input.text}}
    guards: {max_steps: 2, allow_ids: ["text:*"]}
skill_defaults: {max_steps: 4, max_tool_calls: 8, timeout: 10s}

confirmation: {when: "tool == 'local:ping'", by: operator, expires: 5m}
auth:
  resource: https://mcp.example.com/rpc
  api_keys: [{name: ci, key: a-frozen-key, toolsets: [core]}]
  jwt:
    issuer: https://id.example.com
    audience: https://mcp.example.com/rpc
    jwks_url: https://id.example.com/jwks
    roles_claim: groups
    roles: {reader: {toolsets: [core]}}
console: {enabled: true, token: a-frozen-token}
rate_limit: {rate: 100, burst: 200, per_tool: {"memo:*": {rate: 0.5, burst: 2}}}
cache: {ttl: 1m, tools: ["text:*"]}
audit: {path: audit.jsonl, include_args: true}
metrics: {enabled: true}
state: {url: "", runtime_limits_db: ""}
middleware:
  chain: []
  configs: {}
  observe: {enabled: false, config: {}}
  cache: {enabled: false, policy: {}}
  resilience: {enabled: false, retry: {}, circuit: {}, timeout: 0s}
secrets: {strict: true, providers: {}}
