# One image holds all four programs. `make image` builds it.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BASE_IMAGE} AS libraries
COPY scripts/install-packages.sh /setup/
COPY scripts/packages/runtime.txt /setup/packages/
RUN /setup/install-packages.sh runtime && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

FROM libraries AS build
COPY scripts/packages/cli.txt scripts/packages/build.txt /setup/packages/
RUN /setup/install-packages.sh cli build && rm -rf /var/cache/apt/*
COPY . /src
# The optional secret is a certificate that npm must trust, as behind a proxy that inspects TLS.
RUN --mount=type=secret,id=npm-ca \
    NODE_EXTRA_CA_CERTS=/run/secrets/npm-ca make -C /src install DESTDIR=/out

FROM libraries
LABEL org.opencontainers.image.title=Kiln \
      org.opencontainers.image.description="A continuous profiler for Kubernetes"
COPY --from=build /out/usr/local/bin/ /usr/local/bin/
# A library that is missing from runtime.txt fails the build, not the pod.
RUN ! ldd /usr/local/bin/* | grep 'not found' && rm -r /setup
USER 65532:65532
CMD ["kiln", "--help"]
