# docs/install.md says how to build and run this image.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X github.com/kbal/kbal/internal/cli.version=$VERSION" -o /out/kbal ./cmd/kbal \
    && mkdir /out/state

# The base holds root certificates and a user, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/kbal /usr/bin/kbal
COPY --from=build --chown=65532:65532 /out/state /var/lib/kbal
# This moves only the default, so that "state" in a config file still holds.
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/kbal
ENTRYPOINT ["/usr/bin/kbal"]
