# The keys that bound memory and keep callers apart.
limits: {total_memory: 1GiB}
mcpServers:
  browser: {command: npx, instance: per_caller}
