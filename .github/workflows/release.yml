# A tag vVERSION publishes the image and the chart, and a release of the archives. See docs/releasing.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  ARCHES: amd64 arm64
  TAG: ${{ github.ref_name }}

jobs:
  build:
    uses: ./.github/workflows/build.yml

  # On the image's own system, whose libraries the archives' programs are linked to.
  archives:
    runs-on: ubuntu-24.04
    container: debian:12
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates make
      - run: make packages-dist
      - run: >-
          make dist IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}"
          DIST_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$TAG"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: build/dist
          if-no-files-found: error

  publish:
    needs: [build, archives]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      ENGINE: buildah
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: sudo apt-get update && sudo apt-get install --yes buildah qemu-user-static
      - run: make image
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: build/dist
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          make publish IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}" \
            CHARTS="oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
