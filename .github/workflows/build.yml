# Kiln builds and starts on each system that it supports. `.ci/run` has the tests.
name: Build

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        system: ["debian:12", "debian:13", "ubuntu:22.04", "ubuntu:24.04"]
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates make
      - run: make packages
      - run: make
      - run: make smoke

  macos:
    runs-on: macos-14
    steps:
      - uses: actions/checkout@v4
      - run: xargs brew install <scripts/packages/homebrew.txt
      - run: make cli
      - run: make smoke
