mcpServers:
  trusted: {command: sh, sandbox: off}
  confined:
    command: sh
    allow:
      files: [notes, {path: work, write: true}]
      http: ["https://api.example.com", {origin: "https://db.example.com", private: true}]
      env: [SSH_AUTH_SOCK]
      sockets: ["127.0.0.1:5432", /run/postgresql/.s.PGSQL.5432, {address: /var/run/docker.sock, exposes_host: true}]
