<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** A job that Go has claimed, and what running it has left for its burial hooks. */
final class Attempt
{
    public readonly int $id;
    /** Names the claim. */
    public readonly int $token;
    public readonly string $handler;
    public readonly array $payload;
    public readonly bool $belongsToEngine;

    /** The object of a job class, once it is built. */
    public ?object $instance = null;
    public ?\Throwable $error = null;

    public function __construct(array $request)
    {
        $this->id = $request['job'];
        $this->token = $request['token'] ?? 0;
        $this->handler = $request['handler'] ?? '';
        $this->payload = json_decode($request['payload'], true, 513, JSON_THROW_ON_ERROR);
        $this->belongsToEngine = $request['engine'] ?? false;
    }

    /** The payload as a classic handler gets it. */
    public function arguments(): array
    {
        $payload = $this->payload;
        unset($payload['__queuety_runtime'], $payload['__chain_catch']);
        return $payload;
    }
}
