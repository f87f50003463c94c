apiVersion: v1
kind: ConfigMap
metadata:
  name: toolcrib
data:
  config.yaml: |
    # For replicas behind a load balancer. They keep no sessions and share their state, so any one can take any request.
    transport:
      type: streamable
      http:
        # The name that clients use. IP addresses and localhost always pass.
        allowed_hosts: ["${TOOLCRIB_PUBLIC_HOST:-localhost}"]
      streamable: {stateless: true}

    state:
      url: ${TOOLCRIB_STATE_URL}

    auth:
      api_keys:
        # With no `toolsets`, a key has every tool, and can read /metrics.
        - {name: agent, key: "${TOOLCRIB_API_KEY}"}
      # To take an identity provider's tokens too:
      # resource: https://mcp.example.com/mcp
      # jwt: {issuer: "https://id.example.com", audience: "https://mcp.example.com/mcp", jwks_url: "https://id.example.com/jwks"}

    rate_limit: {rate: 50, burst: 100}
    audit: {path: "-"}

    console:
      enabled: true
      token: ${TOOLCRIB_CONSOLE_TOKEN}
