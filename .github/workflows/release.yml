name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  BELLJAR_RELEASES: ${{ github.server_url }}/${{ github.repository }}/releases/download
jobs:
  macos:
    runs-on: macos-14
    env:
      MACOSX_DEPLOYMENT_TARGET: "13.0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup default 1.95.0
      - run: cargo build --release --locked
      - run: target/release/belljar --version
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: target/release/belljar
  build:
    needs: macos
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup default 1.95.0
      - uses: actions/download-artifact@v4
        with:
          name: macos
          path: target/macos
      - run: scripts/release
        env:
          BELLJAR_MACOS: ${{ runner.arch == 'ARM64' && 'target/macos/belljar' || '' }}
      - name: The tag names this version
        run: ls target/dist/"belljar-${GITHUB_REF_NAME#v}"-*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: ubuntu-*
          path: built
      - name: List every platform's files in one SHA256SUMS
        run: |
          mkdir dist
          find built -type f ! -name SHA256SUMS -exec cp {} dist/ \;
          sort --unique --key 2 built/*/SHA256SUMS >dist/SHA256SUMS
          cd dist && sha256sum --check SHA256SUMS
      - uses: actions/attest-build-provenance@v2
        with:
          subject-checksums: dist/SHA256SUMS
      - uses: sigstore/cosign-installer@v3
      - run: cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
