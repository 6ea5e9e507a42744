#!/bin/bash
# Run it with no arguments for its usage.
root=$(cd "$(dirname "$0")/../.." && pwd)
PYTHONPATH=$root/tests exec "$root/build/venv/bin/python" -m cluster.harness "$@"
