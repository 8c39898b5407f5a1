# A site with its worker, for trying things on one machine. See docs/operations.md.
name: queuety-worker

x-wordpress-image: &wordpress-image wordpress:6.9-php8.2-apache

x-site-environment: &site-environment
  WORDPRESS_DB_HOST: db
  WORDPRESS_DB_NAME: wordpress
  WORDPRESS_DB_USER: wordpress
  WORDPRESS_DB_PASSWORD: &db-password ${DB_PASSWORD:-wordpress}

x-worker-image: &worker-image
  build:
    context: .
    args:
      WORDPRESS_IMAGE: *wordpress-image
  volumes:
    - site:/var/www/html

services:
  db:
    image: mariadb:10.11
    restart: unless-stopped
    environment:
      MARIADB_DATABASE: wordpress
      MARIADB_USER: wordpress
      MARIADB_PASSWORD: *db-password
      # MARIADB_RANDOM_ROOT_PASSWORD would print the password in the log.
      MARIADB_ROOT_PASSWORD: ${DB_ROOT_PASSWORD:-root}
      MARIADB_ROOT_HOST: localhost
    volumes:
      - db:/var/lib/mysql
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 5s
      start_period: 60s

  wordpress:
    image: *wordpress-image
    restart: unless-stopped
    environment: *site-environment
    ports:
      - 127.0.0.1:${WORDPRESS_PORT:-8080}:80
    volumes:
      - site:/var/www/html
    depends_on:
      db:
        condition: service_healthy
    healthcheck:
      # This page needs PHP and the database, and answers 200 both before and after the installation.
      test: [CMD, curl, --fail, --silent, --output, /dev/null, "http://127.0.0.1/wp-admin/install.php"]
      interval: 10s
      start_period: 60s

  setup:
    <<: *worker-image
    entrypoint: [/opt/queuety-worker/prepare-site]
    environment:
      <<: *site-environment
      WORDPRESS_URL: http://127.0.0.1:${WORDPRESS_PORT:-8080}
      WORDPRESS_ADMIN_PASSWORD: ${WORDPRESS_ADMIN_PASSWORD:-admin}
    depends_on:
      wordpress:
        condition: service_healthy
    healthcheck:
      disable: true

  worker:
    <<: *worker-image
    restart: unless-stopped
    init: true # reaps whatever handlers leave behind
    stop_grace_period: 61m # jobs get 25 s, and a running event or action what is left of its timeout
    environment:
      <<: *site-environment
      QUEUETY_WORKER_WORKERS: ${QUEUETY_WORKER_WORKERS:-4}
      QUEUETY_WORKER_LISTEN: ":9180"
      QUEUETY_WORKER_LISTEN_TOKEN: ${DASHBOARD_TOKEN:-local-dashboard-token}
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-9180}:9180
    depends_on:
      setup:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:9180/readyz"]
      interval: 10s
      timeout: 5s
      start_period: 30s

volumes:
  db:
  site:
