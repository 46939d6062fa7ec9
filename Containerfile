# The project's tests have no container engine, so they do not build this file.
ARG GO_IMAGE=golang:1.26
ARG SSH_IMAGE=debian:stable-slim
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
# Needed only where the build context is no clone.
ARG VERSION
RUN GOARCH=$TARGETARCH make build ${VERSION:+VERSION=$VERSION}

# qemu+ssh URIs need ssh. Build this image with --target with-ssh.
FROM $SSH_IMAGE AS with-ssh
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates openssh-client && \
    rm -rf /var/lib/apt/lists
COPY --from=build /src/bin/nodevouch /usr/bin/
COPY configs/ci /usr/share/nodevouch/ci
COPY LICENSE /usr/share/licenses/nodevouch/
USER 65534:65534
ENTRYPOINT ["/usr/bin/nodevouch"]
CMD ["run"]

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/nodevouch /usr/bin/
COPY configs/ci /usr/share/nodevouch/ci
COPY LICENSE /usr/share/licenses/nodevouch/
USER 65534:65534
ENTRYPOINT ["/usr/bin/nodevouch"]
CMD ["run"]
