#!/bin/sh
# Runs this checkout with a home folder of its own, so that it leaves an installed copilotd alone.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
export COPILOTD_HOME="${COPILOTD_HOME:-$root/.copilotd-home}"
exec cargo run --quiet --locked --manifest-path "$root/Cargo.toml" -- "$@"
