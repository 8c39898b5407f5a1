<?php

// Handlers for a site whose worker, database or code is about to fail. They build on plain.php.

namespace Faults;

// Stands for the code: a process keeps what it read as it booted.
define('FAULTS_RELEASE', is_file(ABSPATH . 'release') ? file_get_contents(ABSPATH . 'release') : '');

if (getenv('FAULTS_SLOW_EXIT')) {
    add_action('shutdown', fn () => \Plain\act(['tag' => 'exiting', 'until' => 'exit']));
}

class Act
{
    public function handle(array $payload): void
    {
        \Plain\act($payload);
    }

    public function config(): array
    {
        return ['backoff' => [0]];
    }
}

class Release extends Act
{
    public function handle(array $payload): void
    {
        \Plain\mark($payload['tag'], FAULTS_RELEASE);
        usleep(25000);
    }
}

class Query extends Act
{
    public function handle(array $payload): void
    {
        global $wpdb;
        $update = "UPDATE $wpdb->options SET option_value = RAND() WHERE option_name = 'blogdescription'";
        if ($wpdb->query($update) === false) {
            throw new \RuntimeException($wpdb->last_error);
        }
    }
}

class Locker extends Act
{
    public function handle(array $payload): void
    {
        global $wpdb;
        $wpdb->query("LOCK TABLES $wpdb->posts WRITE");
    }
}

class Hoarder extends Act
{
    private static ?string $cache = null;

    public function handle(array $payload): void
    {
        self::$cache = self::$cache === null ? str_repeat('x', 5 << 20) : null;
        memory_reset_peak_usage();
    }

    public function config(): array
    {
        return ['isolate' => false];
    }
}

class Then
{
    public function handle(): void
    {
        \Plain\mark('then');
    }
}

class Orphan extends Act
{
    public function handle(array $payload): void
    {
        exec('(until [ -e "$TEST_DIR/end" ]; do sleep 0.1; done) > /dev/null 2>&1 &');
    }
}

class Shout extends Act
{
    public function handle(array $payload): void
    {
        $text = $payload['text'] ?? 'the password is ' . DB_PASSWORD;
        echo "$text\n";
        throw new \RuntimeException($text);
    }
}

add_action('plugins_loaded', function () {
    if (!interface_exists(\Queuety\Handler::class)) {
        return;
    }

    class PluginAct extends Act implements \Queuety\Handler
    {
    }

    class Hooked implements \Queuety\Contracts\Job
    {
        public int $tries = 1;

        public function handle(): void
        {
            \Plain\act(['tag' => 'run', 'until' => 'run', 'fail' => 'boom']);
        }

        public function failed(\Throwable $error): void
        {
            \Plain\act(['tag' => 'hook', 'until' => 'hook']);
            \Plain\mark('hooked');
        }
    }

    class Step implements \Queuety\Step
    {
        public function handle(array $state): array
        {
            if (isset($state['open'])) {
                $GLOBALS['wpdb']->query('START TRANSACTION');
            }
            return [];
        }

        public function config(): array
        {
            return [];
        }
    }

    class BothConnections extends Query implements \Queuety\Handler
    {
        public function handle(array $payload): void
        {
            parent::handle($payload);
            \Queuety\Queuety::connection()->pdo()->query('SELECT 1')->fetchAll();
        }
    }
});
