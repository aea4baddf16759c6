# Cross-compiles on the builder's own architecture, since compiling Rust under emulation is slow.
FROM --platform=$BUILDPLATFORM docker.io/library/rust:1.95-bookworm AS build
ARG TARGETARCH
# A release is guided by a profile, which takes three times as long. That needs the builder's own architecture.
ARG GUIDED=false
WORKDIR /src
COPY . .
RUN set -eu; \
    native=$(dpkg --print-architecture); \
    arch=${TARGETARCH:-$native}; \
    case $arch in \
      amd64) cpu=x86_64 ;; \
      arm64) cpu=aarch64 ;; \
      *) echo "podfit builds for amd64 and arm64, not $arch" >&2; exit 1 ;; \
    esac; \
    if [ "$arch" != "$native" ]; then \
      apt-get update; \
      apt-get install --yes --no-install-recommends "crossbuild-essential-$arch"; \
    elif [ "$GUIDED" = true ]; then \
      apt-get update; \
      apt-get install --yes --no-install-recommends time; \
      rustup component add llvm-tools; \
      exec scripts/build-guided /out/podfit; \
    fi; \
    target=$cpu-unknown-linux-gnu; \
    rustup target add "$target"; \
    scripts/build-static /out/podfit --profile dist --target "$target" --config "target.$target.linker='$cpu-linux-gnu-gcc'"

FROM scratch
LABEL org.opencontainers.image.title="podfit" \
      org.opencontainers.image.description="Refuses pods that could never schedule, and says how to fix them" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /out/podfit /podfit
USER 65532:65532
# Or the allocator keeps, for a long while, what each burst of large reviews has freed.
ENV MIMALLOC_PURGE_DELAY=0
ENTRYPOINT ["/podfit"]
