<?php

// Classic handlers.

namespace Scn;

use Queuety\Attributes\QueuetyHandler;
use Queuety\Queuety;

class Plain implements \Queuety\Handler
{
    public function handle(array $payload): void
    {
        work($payload['tag'] ?? 'plain', $payload['fail'] ?? 0);
    }
    public function config(): array
    {
        return [];
    }
}
class EchoPayload extends Plain
{
    public function handle(array $payload): void
    {
        trace('payload', $payload);
        trace('context', \Queuety\ExecutionContext::payload());
    }
}
class Configured extends Plain
{
    public function config(): array
    {
        return ['queue' => 'low', 'max_attempts' => 2, 'backoff' => 'linear'];
    }
}
class FixedBackoff extends Plain
{
    public function config(): array
    {
        return ['backoff' => 'fixed'];
    }
}
class ListBackoff extends Plain
{
    public function config(): array
    {
        return ['backoff' => [500, 900]];
    }
}
class Limited extends Plain
{
    public function config(): array
    {
        return ['rate_limit' => [2, 3600]];
    }
}
#[QueuetyHandler(name: 'scn_attr', queue: 'critical', max_attempts: 1)]
class Attributed extends Plain
{
}
#[QueuetyHandler(name: 'scn_attr_default')]
class AttributedDefault extends Plain
{
}
#[QueuetyHandler(name: 'scn_attr_late')]
class AttributedUnregistered extends Plain
{
}
class NotAHandler
{
}
class UsesWordPress extends Plain
{
    public function handle(array $payload): void
    {
        update_option('scn_option', $payload['value']);
        trace('wp', [get_option('scn_option'), did_action('init'), date_default_timezone_get(), get_current_user_id()]);
        do_action('scn_hook', $payload['value']);
    }
}
class Spawner extends Plain
{
    public function handle(array $payload): void
    {
        trace('spawn', $payload);
        if ($payload['depth'] > 0) {
            Queuety::dispatch('scn_spawn', ['depth' => $payload['depth'] - 1]);
        }
    }
}
class Beating extends Plain
{
    public function handle(array $payload): void
    {
        \Queuety\Heartbeat::beat(['done' => 1, 'of' => 2]);
        \Queuety\Heartbeat::beat(['done' => 2, 'of' => 2, 'path' => 'a/é']);
        \Queuety\Heartbeat::beat();
        trace('beat', own_row('status, heartbeat_data'));
    }
}
class Misbehaves extends Plain
{
    public function handle(array $payload): void
    {
        trace('misbehave ' . $payload['how']);
        match ($payload['how']) {
            'echo' => print("noise\n{\"ok\":true}") . fwrite(STDOUT, "raw\n") . fwrite(STDERR, "err\n"),
            'warning' => trigger_error('just a warning', E_USER_WARNING),
            'type' => strlen([]),
            'unicode' => throw new \RuntimeException("naïve 🚀 \"q\" a/b <&> \u{2028}\x7f\x08\nline two"),
            'empty' => throw new \LogicException(),
            'binary' => throw new \RuntimeException("bad \xff bytes"),
            'huge' => throw new \RuntimeException(str_repeat('x', 70000)),
            'exit' => exit(0),
            'wp_die' => wp_die('handler gave up'),
            'oom' => ini_set('memory_limit', '96M') . str_repeat('x', 200 << 20),
            'hungry' => $GLOBALS['scn_ballast'] = str_repeat('x', 140 << 20),
            'bury' => Queuety::bury_job(\Queuety\ExecutionContext::job_id(), 'buried while running'),
            'delete' => Queuety::delete_job(\Queuety\ExecutionContext::job_id()),
            'transaction' => Queuety::connection()->pdo()->beginTransaction() . Queuety::dispatch('scn_plain')->id(),
        };
    }
}
// Calls the plugin's facade in the middle of a drain, as a web request would.
class Calls extends Plain
{
    public function handle(array $payload): void
    {
        [Queuety::class, $payload['method']](...$payload['with']);
    }
}
class ZeroAttempts extends Plain
{
    public function config(): array
    {
        return ['max_attempts' => 0];
    }
}
class OddBackoff extends Plain
{
    public function config(): array
    {
        return ['backoff' => 'sideways'];
    }
}
class NeedsArgument extends Plain
{
    public function __construct(public int $required)
    {
    }
}
class ClassicWithHook extends Plain
{
    public function failed(): void
    {
        trace('a classic handler has no hook');
    }
}
abstract class Unfinished extends Plain
{
}
