name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  # The stages of `.ci/run`, with the other vendors' backends on the CPU. The scripts install Debian 12's packages.
  checks:
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, other-systems, aarch64, test, vendors, pytorch, sdks]
    name: ${{ matrix.stage }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Install Python
        run: |
          apt-get update -qq
          apt-get install -qq -y python3-venv zstd
          git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.stage }}
      - name: Cache the vendors' toolchains
        if: matrix.stage != 'other-systems' && matrix.stage != 'aarch64' && matrix.stage != 'sdks'
        uses: actions/cache@v4
        with:
          key: toolchains-${{ hashFiles('.ci/toolchains', '.ci/debian.sh') }}
          path: |
            .toolchains/*
            !.toolchains/pytorch
      - name: Cache PyTorch
        if: matrix.stage == 'pytorch'
        uses: actions/cache@v4
        with:
          key: pytorch-${{ hashFiles('.ci/pytorch') }}
          path: .toolchains/pytorch
      - run: .ci/run ${{ matrix.stage }}

  from-source:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - run: .ci/packages sdist git folder
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x64, os: ubuntu-24.04 }
          - { name: linux-arm64, os: ubuntu-24.04-arm }
          - { name: macos-arm64, os: macos-15 }
          - { name: windows-x64, os: windows-2025 }
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - run: python -m pip install --requirement requirements-dev.txt

      - name: Build the wheel, for manylinux
        if: runner.os == 'Linux'
        run: .ci/packages wheel
      - name: Build the wheel
        if: runner.os != 'Linux'
        run: maturin build --release --locked --out dist
      - name: Build the addon
        working-directory: sdk-ts
        run: |
          npm ci --no-audit --no-fund
          npm pack --pack-destination ../dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist
          if-no-files-found: error

      - name: Test the wheel
        run: |
          python -m pip install dist/*.whl
          python tests/packaging/use_installed.py
          python -m pytest -n auto --dist worksteal --ignore tests/backends/test_apple_compiler.py
      # This Mac's GPU is one that WAVE passes over, so no other step shows Apple's compiler our source.
      - name: Compile the conformance suite as Metal
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        env:
          WAVE_REQUIRE: xcrun
        run: python -m pytest tests/backends/test_apple_compiler.py
      - name: Test the addon
        if: ${{ !cancelled() }}
        working-directory: sdk-ts
        run: npm test
      - name: Test the crates
        if: ${{ !cancelled() }}
        run: cargo test --workspace --locked
