# List these tasks
default:
    @just --list --unsorted

# Build target/release/toolcrib
build:
    cargo build --release

# Install what the tests need, then run every linter and test
test:
    tests/run

# Run only the linters
lint:
    tests/run lint

# Format all code
fmt:
    tests/run setup
    cargo fmt --all
    tests/clients/.venv/bin/ruff format tests/clients

# Print speed and memory as ratios from one run; name sections to run only those
bench *sections:
    tests/run setup
    cargo bench --bench ratios -- {{ sections }}

# Open the API documentation
doc:
    cargo doc --workspace --no-deps --open
