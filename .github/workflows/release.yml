# Builds every package, tries them on each system, and, for a tag, publishes them. It has never been run.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  pack:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { package: root, os: ubuntu-24.04 }
          - { package: linux-x64-gnu, os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { package: linux-x64-musl, os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { package: linux-arm64-gnu, os: ubuntu-24.04, target: aarch64-unknown-linux-gnu }
          - { package: linux-arm64-musl, os: ubuntu-24.04, target: aarch64-unknown-linux-musl }
          - { package: darwin-x64, os: macos-15, target: x86_64-apple-darwin }
          - { package: darwin-arm64, os: macos-15, target: aarch64-apple-darwin }
          - { package: win32-x64-msvc, os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - if: matrix.target
        run: rustup target add ${{ matrix.target }}
      - if: startsWith(matrix.package, 'linux')
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install cargo-zigbuild ziglang==0.15.2
          echo "$RUNNER_TEMP/zig/bin" >> "$GITHUB_PATH"
      - if: matrix.package == 'root'
        run: cargo install --locked cargo-deny
      - run: npm run release -- build pack check ${{ matrix.package }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.package }}
          path: target/packages/*.tgz
          if-no-files-found: error

  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      # Ubuntu forbids user namespaces by default, and the tests try every tier.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  try:
    needs: pack
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04 }
          - { os: ubuntu-24.04, image: "node:22-alpine" }
          - { os: ubuntu-24.04-arm }
          - { os: ubuntu-24.04-arm, image: "node:22-alpine" }
          - { os: macos-15 }
          - { os: macos-15-intel }
          - { os: windows-2025 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/download-artifact@v5
        with:
          path: target/packages
          merge-multiple: true
      - if: ${{ !matrix.image }}
        run: npm run release -- try
      # The runner's own actions do not run in Alpine on Arm, so the job cannot be a container.
      - if: matrix.image
        run: docker run --rm -v "$PWD:/haft" -w /haft ${{ matrix.image }} npm run release -- try

  publish:
    if: github.ref_type == 'tag'
    needs: [test, try]
    runs-on: ubuntu-24.04
    environment: npm
    permissions:
      contents: read
      # npm exchanges this job's identity for the right to publish, so there is no stored token.
      id-token: write
    steps:
      - uses: actions/checkout@v5
      # Trusted publishing needs npm 11.5.1 or later, which Node 24 brings.
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
          package-manager-cache: false
      - uses: actions/download-artifact@v5
        with:
          path: target/packages
          merge-multiple: true
      - run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: node scripts/release.mjs publish
