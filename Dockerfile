FROM golang:1.27-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN GOFLAGS=-trimpath make install VERSION="$VERSION" PREFIX=/out && mkdir /out/data

FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/pgweave /usr/local/bin/
COPY --from=build --chown=65532:65532 /out/data /var/lib/pgweave
ENV PGWEAVE_LISTEN=:5433 PGWEAVE_HTTP=:9433 PGWEAVE_DATA_DIR=/var/lib/pgweave
USER 65532:65532
EXPOSE 5433 9433
ENTRYPOINT ["pgweave"]
