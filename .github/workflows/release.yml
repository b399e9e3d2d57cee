name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  COPILOTD_RELEASES: ${{ github.server_url }}/${{ github.repository }}/releases/download

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    # A binary needs the C library that it was built with, or a later one. This image has glibc 2.35.
    container: ${{ startsWith(matrix.os, 'ubuntu') && 'buildpack-deps:jammy' || '' }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: |
          curl --proto =https --tlsv1.2 -fsS https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build, with no secret in reach
        run: |
          cargo build --profile dist --locked --package copilotd
          cargo build --locked --package xtask --example xtask
          test "$(target/dist/copilotd --version)" = "copilotd ${GITHUB_REF_NAME#v}"
      - name: Pack and sign
        env:
          KEY: ${{ secrets.RELEASE_KEY }}
          SUFFIX: ${{ runner.os == 'Windows' && '.exe' || '' }}
        run: |
          trap 'rm -f key' EXIT
          (umask 077 && printf '%s\n' "$KEY" >key)
          target/debug/examples/xtask dist --key key --binary "target/dist/copilotd$SUFFIX" --out dist
      - name: Install it and run the demo
        env:
          COPILOTD_UPDATE_SOURCE: dist
        run: |
          if [ "$RUNNER_OS" = Windows ]; then
            powershell -File dist/channels/install.ps1 -PreRelease -Prefix installed
          else
            sh dist/channels/install.sh --pre-release --prefix installed
          fi
          installed/bin/copilotd demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  crates:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask package

  publish:
    needs: [build, crates]
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: parts
      - name: Publish the version, and then name it as the newest
        run: |
          kind=()
          [[ $GITHUB_REF_NAME != *-* ]] || kind=(--prerelease)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "${kind[@]}" parts/*/"$GITHUB_REF_NAME"/*
          gh release view channels >/dev/null 2>&1 ||
            gh release create channels --prerelease --notes "The installers, and the names of the newest versions."
          gh release upload channels --clobber parts/ubuntu-24.04/channels/*
