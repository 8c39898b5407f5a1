<?php

// Handlers that need no plugin. test/e2e/act has their twin in Go.

namespace Plain;

function mark($tag, $data = null)
{
    $line = json_encode(['tag' => $tag, 'at' => microtime(true), 'pid' => getmypid(), 'data' => $data], 0, 1000);
    file_put_contents(getenv('TEST_DIR') . '/trace', "$line\n", FILE_APPEND);
}

// Marks the trace, waits "until" the test releases a name, sleeps for "sleep_ms", and throws "fail".
function act($payload)
{
    mark($payload['tag'] ?? '');
    while (isset($payload['until']) && !file_exists(getenv('TEST_DIR') . '/' . $payload['until'])) {
        usleep(25000);
    }
    usleep(1000 * ($payload['sleep_ms'] ?? 0));
    if (isset($payload['fail'])) {
        throw new \DomainException($payload['fail']);
    }
}

class Act
{
    public function handle(array $payload): void
    {
        act($payload);
    }

    public function config(): array
    {
        return [];
    }
}

class Limited extends Act
{
    public function config(): array
    {
        return ['rate_limit' => [2, 3600]];
    }
}
