# From the repository's root: docker build --file examples/deploy/Dockerfile --tag toolcrib:0.1.0 .

FROM rust:1.95-slim-bookworm AS build
# The script engines get their build tools from PyPI.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && rustup target add wasm32-wasip2
WORKDIR /src
COPY . .
RUN cargo build --release --locked \
    && mkdir -p /out/home \
    && cp target/release/toolcrib /out \
    && rm -rf target

# It has the C library and the root certificates, but no shell. To start MCP servers with npx or uvx, copy the binary
# into an image that has those.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/toolcrib /usr/local/bin/toolcrib
COPY --from=build --chown=65532:65532 /out/home /var/lib/toolcrib
# Compiled plugins are mapped from here, so a mount in its place must not be `noexec`.
ENV TOOLCRIB_HOME=/var/lib/toolcrib
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/toolcrib"]
CMD ["serve", "--config", "/etc/toolcrib/config.yaml", "--transport", "streamable", "--host", "0.0.0.0", "--log-format", "json"]
