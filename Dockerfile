# The baton command, and nothing else:
#
#   docker build -t baton .
#   docker run --rm baton version

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# This includes .git, from which Go takes the tag or commit that `baton version` prints.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /baton ./cmd/baton

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /baton /baton
# Kubernetes can check runAsNonRoot only against a number.
USER 65532:65532
# With no shell in between, SIGTERM reaches baton, which hands its partitions over.
ENTRYPOINT ["/baton"]
