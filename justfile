target := env_var_or_default("CARGO_TARGET_DIR", "target")

# List these tasks
default:
    @just --list --unsorted

# Build target/release/toolcrib
build:
    cargo build --release

# Install what the tests need, then run every linter and test
test:
    tests/run

# Run the official conformance suite against toolcrib, as a server and as a client
conformance:
    tests/run setup
    CI=true cargo test --workspace --test integration conformance:: -- --nocapture

# Run only the linters
lint:
    tests/run lint

# Format all code
fmt:
    tests/run setup
    cargo fmt --all
    tests/clients/.venv/bin/ruff format

# Print speed and memory as ratios from one run; name sections to run only those, or a folder of search data
bench *sections:
    tests/run setup
    bash -c 'source tests/docker.sh && provide_docker && cargo bench --bench ratios -- {{ sections }}'

# Keep one server busy with every kind of work, and check its answers and what it holds
soak seconds="600": build
    cargo build --locked --profile guest --target wasm32-wasip2 --package probe --package reach --target-dir "{{ target }}/guests"
    python3 tests/soak "{{ target }}/release/toolcrib" "{{ target }}/guests/wasm32-wasip2/guest" {{ seconds }}

# Fuzz each parser for so many seconds; name targets to run only those
fuzz seconds="60" *targets:
    fuzz/run {{ seconds }} {{ targets }}

# Build the release archive and the Python wheel, in target/dist/
dist:
    packaging/dist

# Make and check the packages of the crates, in target/package/
package:
    packaging/crates

# Install toolcrib outside the checkout and run it; name archive, wheel or cargo to check only those
check-install *ways:
    packaging/check-install {{ ways }}

# Open the API documentation
doc:
    cargo doc --workspace --no-deps --open
