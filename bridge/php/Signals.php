<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Tells Go at once what outside APIs say to a job or its deferred work. Go works out what it means. */
final class Signals
{
    private const HEADERS = '/^(date$|retry-after|(x-)?ratelimit)/i';
    private const LONGEST = 1000;

    public function __construct(private readonly Channel $channel)
    {
        add_action('queuety_worker_retry_after', fn (mixed $time = null) => $this->send(['asked' => self::cut($time)]));
        add_action('http_api_debug', $this->overhear(...), PHP_INT_MIN, 5);
    }

    /** Plugins fire this action too, with arguments of their own. */
    private function overhear(mixed $response = null, mixed ...$rest): void
    {
        [, , $request, $url] = array_pad($rest, 4, null);
        if (is_array($request) && !($request['blocking'] ?? true)) {
            return; // nobody waits for its answer
        }
        $headers = [];
        $all = wp_remote_retrieve_headers(is_array($response) ? $response : []);
        foreach (is_iterable($all) ? $all : [] as $name => $values) {
            if (preg_match(self::HEADERS, (string) $name)) {
                $headers[$name] = self::cut(implode(',', array_map(self::cut(...), (array) $values)));
            }
        }
        $this->send([
            'host' => self::cut(parse_url(self::cut($url), PHP_URL_HOST)),
            'status' => (int) wp_remote_retrieve_response_code(is_array($response) ? $response : []),
            'headers' => (object) $headers,
            'error' => is_wp_error($response) ? self::cut($response->get_error_message()) : '',
        ]);
    }

    private function send(array $heard): void
    {
        if ($this->channel->isOwner()) {
            $this->channel->send(['heard' => $heard]);
        }
    }

    private static function cut(mixed $value): string
    {
        return is_scalar($value) && !is_bool($value) ? substr((string) $value, 0, self::LONGEST) : '';
    }
}
