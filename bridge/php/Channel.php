<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * The pipes to the Go process: descriptor 3 in and 4 out, so that a handler may do as it likes with the usual three.
 * A message is one line of JSON. A request that names a number of "bytes" is followed by that much payload.
 */
final class Channel
{
    private const ENCODING = JSON_INVALID_UTF8_SUBSTITUTE | JSON_PARTIAL_OUTPUT_ON_ERROR | JSON_UNESCAPED_SLASHES;

    /** @var resource */
    private mixed $in;
    /** @var resource */
    private mixed $out;
    private int $pid;

    public function __construct()
    {
        $this->in = fopen('php://fd/3', 'rb');
        $this->out = fopen('php://fd/4', 'wb');
        $this->pid = Host::pid();
    }

    /** Makes this the channel of a forked process, through the abstract socket of that name. */
    public function moveTo(string $address): void
    {
        $socket = stream_socket_client("unix://\0$address") ?: Ending::atOnce();
        stream_set_timeout($socket, -1);
        $this->in = $this->out = $socket;
        $this->pid = Host::pid();
    }

    /** Waits for a request, a signal or a second to pass, and returns whether it was the first. */
    public function awaitRequest(): bool
    {
        $streams = [$this->in];
        return (bool) @stream_select($streams, $none, $none, 1);
    }

    /** Returns null when the Go process has nothing more to ask. */
    public function receive(): ?array
    {
        do {
            $line = fgets($this->in); // a signal can interrupt the read
        } while ($line === false && !feof($this->in));
        if ($line === false) {
            return null;
        }
        $request = json_decode($line, true, flags: JSON_THROW_ON_ERROR);
        if (($request['op'] ?? '') === 'end') {
            return null; // the channel stays open for what the shutdown work has to ask
        }
        $request['payload'] = empty($request['bytes']) ? '[]' : stream_get_contents($this->in, $request['bytes']);
        return $request;
    }

    public function send(array $message): void
    {
        if (!$this->isOwner()) {
            exit(0);
        }
        fwrite($this->out, json_encode((object) $message, self::ENCODING) . "\n");
    }

    /** False in a child that a handler has forked, which must not speak for its parent. */
    public function isOwner(): bool
    {
        return Host::pid() === $this->pid;
    }
}
