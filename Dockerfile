# Handlers run in the worker's container, so it needs the PHP and the extensions of the site's image.
ARG WORDPRESS_IMAGE=wordpress:6.9-php8.2-apache

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-X $(go list -m)/app.version=$VERSION" -o /queuety-worker .

FROM ${WORDPRESS_IMAGE}
USER root
# Forking needs pcntl and posix, and OPcache spares each fork the compiling. The official image lacks pcntl.
RUN set -e; for extension in pcntl posix opcache; do \
        php -m | grep -qixE "(Zend )?$extension" || docker-php-ext-install "$extension"; \
        php -m | grep -qixE "(Zend )?$extension"; \
    done
COPY --from=build /queuety-worker /usr/local/bin/queuety-worker
COPY --chmod=0755 deploy/prepare-site deploy/install-wordpress.php /opt/queuety-worker/

ENV QUEUETY_WORKER_PATH=/var/www/html QUEUETY_WORKER_LISTEN=127.0.0.1:9180
USER www-data
# The base image asks for Apache's signal, which the worker would ignore.
STOPSIGNAL SIGTERM
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:9180/readyz"]
ENTRYPOINT ["queuety-worker"]
CMD ["work"]
