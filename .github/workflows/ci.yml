# Checks each pull request. It has never been run on GitHub.
name: CI

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    # A new advisory needs no new commit.
    - cron: "17 5 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  HAFT_PROFILE: quick

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      # Ubuntu forbids user namespaces by default, and the tests try every tier.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo apt-get update && sudo apt-get install -y openssh-server python3-venv
      - run: .ci/run

  # The Bun tests need Linux. Elsewhere the Rust tests run, and the programs that try an installed package.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: node scripts/setup.mjs
      - run: cargo clippy --profile quick --workspace --all-targets -- -D warnings
      - run: cargo test --profile quick --workspace
      - run: node __test__/installed/tools.cjs
      - if: runner.os == 'Windows'
        run: node __test__/installed/windows.cjs

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - run: cargo install --locked cargo-deny
      - run: cargo deny check advisories licenses
      # The package has no JavaScript dependency, but these build it.
      - run: npm audit --audit-level=high
