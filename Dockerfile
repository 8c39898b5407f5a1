# Handlers run in the worker's container, so it needs the PHP and the extensions of the site's image.
ARG WORDPRESS_IMAGE=wordpress:6.9-php8.2-apache

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /queuety-worker .

FROM ${WORDPRESS_IMAGE}
COPY --from=build /queuety-worker /usr/local/bin/queuety-worker
COPY --chmod=0755 deploy/prepare-site deploy/install-wordpress.php /opt/queuety-worker/

ENV QUEUETY_WORKER_PATH=/var/www/html
USER www-data
# The base image asks for Apache's signal, which the worker would ignore.
STOPSIGNAL SIGTERM
HEALTHCHECK --interval=30s --timeout=20s --start-period=30s CMD ["queuety-worker", "status"]
ENTRYPOINT ["queuety-worker"]
CMD ["work"]
