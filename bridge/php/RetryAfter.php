<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Tells Go at once when an API asks a job, or its deferred work, to come back later. */
final class RetryAfter
{
    public function __construct(private readonly Channel $channel)
    {
        add_action('queuety_worker_retry_after', fn (mixed $delay = null) => $this->send($delay, false));
        add_action('http_api_debug', $this->overhear(...), PHP_INT_MIN);
    }

    private function overhear(mixed $response): void
    {
        $status = (int) wp_remote_retrieve_response_code($response);
        $header = array_values((array) wp_remote_retrieve_header($response, 'retry-after'))[0] ?? '';
        if ($status === 429 || ($status === 503 && $header !== '')) {
            // A date is by the API's clock, which may not be ours.
            $this->send($header, true, self::date(wp_remote_retrieve_header($response, 'date')));
        }
    }

    /** Zero seconds leave the delay to Go. */
    private function send(mixed $delay, bool $overheard, ?int $now = null): void
    {
        if (!$this->channel->isOwner()) {
            return;
        }
        $date = self::date($delay);
        $seconds = match (true) {
            is_numeric($delay) && $delay >= 0 => (float) $delay ?: 1,
            $date !== null => max($date - ($now ?? time()), 1),
            default => 0,
        };
        $nanoseconds = (int) (min($seconds, 1e9) * 1e9);
        $this->channel->send(['retry_after' => ['nanoseconds' => $nanoseconds, 'overheard' => $overheard]]);
    }

    /** Reads the three forms of an HTTP date, each of which has a time of day. */
    private static function date(mixed $text): ?int
    {
        return is_string($text) && str_contains($text, ':') ? (strtotime($text) ?: null) : null;
    }
}
