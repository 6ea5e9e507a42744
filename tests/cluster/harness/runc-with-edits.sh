#!/bin/bash
# runc for hosts that cannot give all that a container may ask for. It first edits the container's
# spec with the jq program beside it.
previous=
for argument; do
    if [[ $previous == --bundle ]]; then
        spec=$(jq --from-file "$0.jq" "$argument/config.json") &&
            echo "$spec" >"$argument/config.json"
    fi
    previous=$argument
done
exec runc "$@"
