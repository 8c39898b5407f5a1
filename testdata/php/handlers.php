<?php

// Handlers for test/e2e/handlers. Its program has the Go twins of those that have one.

namespace Handlers;

use function Plain\act;
use function Plain\mark;

// Must-use plugins load in alphabetical order, and the classes here need this one's.
require_once __DIR__ . '/plain.php';

// A shell command that runs until the test has ended.
const LINGER = 'while [ -d "$TEST_DIR" ]; do sleep 0.2; done';

// Runs the "php" of its payload, and marks the trace with what that returns.
function run($payload)
{
    global $wpdb;
    mark($payload['tag'], eval($payload['php']));
}

class Run extends \Plain\Act
{
    public function handle(array $payload): void
    {
        run($payload);
    }

    public function config(): array
    {
        return defined('ISOLATE') ? ['isolate' => ISOLATE] : [];
    }
}

class Other extends Run
{
}

// Has the tag written to the options and marked, in each of the ways in which a request defers work.
function defer($tag)
{
    static $objects;
    add_action('shutdown', fn () => mark("$tag hook", add_option($tag, 1)));
    register_shutdown_function(fn () => mark("$tag function"));
    $objects[] = new class ($tag) {
        public function __construct(private $tag)
        {
        }

        public function __destruct()
        {
            mark("$this->tag destructor");
        }
    };
}

class Configured extends \Plain\Act
{
    public function config(): array
    {
        return ['max_attempts' => 4, 'backoff' => [700, 1100]];
    }
}

class Linear extends \Plain\Act
{
    public function config(): array
    {
        return ['backoff' => 'linear'];
    }
}

class Digest extends \Plain\Act
{
    public function handle(array $payload): void
    {
        mark('digest', hash('sha256', json_encode($payload, JSON_THROW_ON_ERROR)));
    }
}

class DispatchUrgent extends \Plain\Act
{
    public function handle(array $payload): void
    {
        act($payload);
        $GLOBALS['wpdb']->insert('wp_queuety_jobs', [
            'handler' => \Plain\Act::class,
            'payload' => '{"tag":"dispatched"}',
            'priority' => 3,
        ]);
    }
}

class ConfigThrows extends \Plain\Act
{
    public function config(): array
    {
        throw new \LogicException('no settings today');
    }
}

class ConfigExits extends \Plain\Act
{
    public function config(): array
    {
        exit(3);
    }
}

class ConfigHangs extends \Plain\Act
{
    public function config(): array
    {
        act(['tag' => 'config', 'until' => 'config']);
        return [];
    }
}

class ConfigIsSlow extends \Plain\Act
{
    public function config(): array
    {
        usleep(300000);
        return [];
    }
}

class NoHandler
{
}

add_action('plugins_loaded', function () {
    if (interface_exists(\Queuety\Handler::class)) {
        class PluginRun extends Run implements \Queuety\Handler
        {
        }
    }
});
