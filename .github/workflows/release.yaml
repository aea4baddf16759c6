name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      # Where the image and the chart go.
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: The tag, the crate and the chart agree on the version
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/podfit/Chart.yaml
          grep -Fx "appVersion: $version" charts/podfit/Chart.yaml
          echo "VERSION=$version" >>"$GITHUB_ENV"
          echo "OWNER=$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
      - name: Log in
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Image
        run: |
          docker buildx build --build-arg GUIDED=true --platform linux/amd64,linux/arm64 --tag "$OWNER/podfit:$VERSION" --push \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - name: Binaries, the same as in the image
        run: |
          docker buildx build --build-arg GUIDED=true --platform linux/amd64,linux/arm64 --output "type=local,dest=$RUNNER_TEMP/image" .
          mkdir dist
          for arch in amd64 arm64; do
            tar -czf "dist/podfit-$VERSION-linux-$arch.tar.gz" LICENSE -C "$RUNNER_TEMP/image/linux_$arch" podfit
          done
      - name: Chart, which defaults to that image
        run: |
          sed -i "s|^  repository: podfit$|  repository: $OWNER/podfit|" charts/podfit/values.yaml
          helm package charts/podfit --destination dist
          helm push "dist/podfit-$VERSION.tgz" "oci://$OWNER/charts"
      - name: GitHub release
        run: |
          (cd dist && sha256sum podfit-* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
