<?php

// Handlers for the tests of limits that need no plugin. The variable CONFIG_LIMIT stands for the deployed code.

namespace Limits;

function deployed($variable)
{
    return json_decode(getenv($variable) ?: 'null', true);
}

class Configured
{
    public function handle(array $payload): void
    {
        \Plain\act($payload);
    }

    public function config(): array
    {
        return ['rate_limit' => deployed('CONFIG_LIMIT')];
    }
}

// Also marks its end, so that the trace shows how many ran at once.
class Span extends Configured
{
    public function handle(array $payload): void
    {
        parent::handle($payload);
        \Plain\mark('/' . $payload['tag']);
    }
}
