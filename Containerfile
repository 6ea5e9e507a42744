# One image holds all four programs. `make image` builds it.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim
ARG BUILD_IMAGE=${BASE_IMAGE}
ARG BUILD_ON=${BUILDPLATFORM}

FROM ${BASE_IMAGE} AS libraries
COPY scripts/install-packages.sh /setup/
COPY scripts/packages/runtime.txt /setup/packages/
RUN /setup/install-packages.sh runtime && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

# For the other architecture this cross-compiles, so that the compiler is not emulated.
FROM --platform=${BUILD_ON} ${BUILD_IMAGE} AS build
COPY scripts/install-packages.sh /setup/
COPY scripts/packages/runtime.txt scripts/packages/cli.txt scripts/packages/build.txt \
    scripts/packages/cross-*.txt /setup/packages/
RUN /setup/install-packages.sh runtime cli build && rm -rf /var/cache/apt/*
ARG TARGETARCH
RUN [ "$TARGETARCH" = "$(dpkg --print-architecture)" ] || /setup/install-packages.sh "cross-$TARGETARCH"
COPY . /src
# The optional secret is a certificate that npm must trust, as behind a proxy that inspects TLS.
RUN --mount=type=secret,id=npm-ca \
    NODE_EXTRA_CA_CERTS=/run/secrets/npm-ca make -C /src install ARCH="$TARGETARCH" DESTDIR=/out

FROM libraries
LABEL org.opencontainers.image.title=Kiln \
      org.opencontainers.image.description="A continuous profiler for Kubernetes"
COPY --from=build /out/usr/local/bin/ /usr/local/bin/
# A library that is missing from runtime.txt fails the build, not the pod.
RUN ! ldd /usr/local/bin/* | grep 'not found' && rm -r /setup
USER 65532:65532
CMD ["kiln", "--help"]
