name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

env:
  REGISTRY: ghcr.io
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  binary:
    strategy:
      matrix:
        # Built on Debian 12, the Linux binaries run wherever glibc is 2.36 or later.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { target: aarch64-apple-darwin, runner: macos-15, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      # deploy/action/install.sh asks for this name.
      ARCHIVE: firstlook-${{ matrix.target }}.tar.gz
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag is the version in Cargo.toml
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: cargo build --release --locked --bin firstlook
      - run: target/release/firstlook rules check
      - name: Pack
        run: |
          tar -czf "$ARCHIVE" LICENSE -C target/release firstlook
          shasum -a 256 "$ARCHIVE" >"$ARCHIVE.sha256"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: ${{ env.ARCHIVE }}*

  image:
    needs: binary
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build and push
        env:
          ARCH: ${{ matrix.arch }}
          GH_TOKEN: ${{ github.token }}
        run: |
          image=$REGISTRY/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME-$ARCH
          docker build --file deploy/Containerfile --tag "$image" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm "$image" rules check
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - name: Join the images under one tag
        run: |
          name=$REGISTRY/${GITHUB_REPOSITORY,,}
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$name:$GITHUB_REF_NAME" --tag "$name:latest" \
            "$name:$GITHUB_REF_NAME-amd64" "$name:$GITHUB_REF_NAME-arm64"
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
