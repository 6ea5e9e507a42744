#!/bin/bash
# runc for nodes that see only cgroup2 on a hybrid host. The controllers are bound to v1 there, so
# a container that asks for limits would not start.
previous=
for argument; do
    if [[ $previous == --bundle ]]; then
        spec=$(jq '.linux.resources |= {devices}' "$argument/config.json") &&
            echo "$spec" >"$argument/config.json"
    fi
    previous=$argument
done
exec runc "$@"
