<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Answers the Go process, one request at a time. */
final class Server
{
    private const OPEN_TRANSACTION = 'The handler left a database transaction open, which was rolled back.';

    /** The file that boots the site. */
    public static string $loader;
    private static Channel $channel;
    private static ?self $booted = null;
    /** Set when Go expects nothing more. */
    private static bool $finished = false;

    private readonly bool $hasPlugin;
    private readonly Handlers $handlers;
    private readonly Connections $connections;
    private readonly State $state;
    private readonly ?Limits $limits;
    /** The failed job whose hooks will run if Go buries it. */
    private ?Attempt $retained = null;
    /** Set when this process is no longer fit for another job. */
    private bool $spent = false;

    /** Returns in a process that is to boot a site. */
    public static function open(): void
    {
        self::$channel = new Channel();
        $request = self::$channel->receive() ?? exit;
        if (($request['op'] ?? '') === 'serve_forks') {
            self::$channel->send(['note' => $refusal = ForkServer::refusal()]);
            $refusal === null ? (new ForkServer(self::$channel))->serve() : exit;
            $request = self::$channel->receive() ?? Ending::atOnce();
        }
        Ending::between(self::beforeShutdown(...), self::afterShutdown(...));
        Code::beforeBoot();
        Printed::mute();
        self::$loader = Boot::prepare($request);
    }

    /** The site's shutdown work must find working connections, and no transaction of a dead job. */
    private static function beforeShutdown(): void
    {
        if (!self::$channel->isOwner()) {
            return;
        }
        self::reportDeath();
        // Go may be cutting this process's connections to free it from a call, and says when it is done.
        while (!self::$finished && self::$channel->receive() !== null) {
            continue;
        }
        self::$booted?->connections->release();
        self::$booted?->connections->replaceLost();
        self::$booted?->tidy();
    }

    private static function afterShutdown(?array $failure, bool $isLast): void
    {
        if (self::$channel->isOwner()) {
            self::$channel->send(['ended' => true, 'failure' => $failure] + Code::report());
            // Freeing its memory would only cost time. But the database logs a connection that nobody has closed.
            $isLast && self::$booted?->connections->close() && function_exists('posix_kill') && Ending::atOnce();
        }
    }

    private static function reportDeath(): void
    {
        if (self::$finished) {
            return;
        }
        $failure = Failure::ofShutdown();
        ActionRun::noteDeath();
        Run::end();
        if (Cron::$isFiring && $failure['class'] === Failure::EXITED) {
            self::$channel->send(['answer' => ['fired' => true], 'last' => true]);
            return;
        }
        if (!self::$booted) {
            $where = $failure['trace'] ? " in {$failure['trace']}" : '';
            $refusal = Boot::explain($failure['message'] . $where);
            $failure['message'] = $refusal->getMessage();
        }
        $failure['trace'] = $failure['trace'] ?: Printed::take();
        $reply = ['died' => $failure, 'fix' => $refusal->fix ?? '', 'secret' => self::secret()];
        self::$channel->send($reply + Code::report());
    }

    public static function refuse(\Throwable $error): never
    {
        self::$finished && throw $error; // nothing is waiting for an answer
        $where = $error instanceof WpDie ? '' : ' (' . $error::class . " in {$error->getFile()}:{$error->getLine()})";
        $refusal = $error instanceof Refusal ? $error : Boot::explain($error->getMessage() . $where);
        self::$finished = true;
        $failure = Failure::make($error::class, $refusal->getMessage());
        self::$channel->send(['died' => $failure, 'fix' => $refusal->fix, 'secret' => self::secret()]);
        exit(1);
    }

    /** Sends a part of an attempt.Report, which gets no answer. */
    public static function report(array $part): void
    {
        self::$channel->send(['report' => $part]);
    }

    /** The password, so that Go can blank it out of whatever the site has said. */
    private static function secret(): string
    {
        return defined('DB_PASSWORD') ? (string) DB_PASSWORD : '';
    }

    public function __construct()
    {
        if (($settings = Boot::settingsOnly()) !== null) {
            self::$finished = true;
            self::$channel->send(['site' => $settings, 'secret' => self::secret()]);
            exit(0);
        }
        Boot::finish();
        $this->hasPlugin = SiteInfo::hasPlugin();
        $this->handlers = $this->hasPlugin ? new PluginHandlers() : new PlainHandlers();
        $this->connections = new Connections($this->hasPlugin);
        try {
            $this->limits = $this->hasPlugin ? new Limits(self::$channel) : null;
        } catch (\Throwable $unsupported) {
            $this->limits = null;
        }
        new Signals(self::$channel);
        Printed::unmute();
        $this->state = new State();
        self::$channel->send([
            'site' => SiteInfo::gather($this->hasPlugin) + ['unsupported' => ($unsupported ?? null)?->getMessage()],
            'packages' => Code::packages(),
            'boot_limits' => (object) $this->limits?->atBoot(),
            'secret' => self::secret(),
        ] + Code::report());
        self::$booted = $this;
        WpDie::$exits = Boot::isForCron();
        Ending::onSignal(self::$channel);
        Ending::watchRequests();
    }

    public function serve(): void
    {
        while (($request = self::$channel->receive()) !== null) {
            $reply = match ($request['op']) {
                'ping' => $this->ping(),
                'describe' => $this->perform(fn (): array => $this->describe($request['handler'])),
                'run' => $this->perform(fn (): array => $this->run($request)),
                'release' => $this->perform(fn (): array => $this->release($request['buried'] ?? false)),
                'callback' => $this->perform(fn (): array => $this->callback($request)),
                'burial' => $this->perform(static fn (): array => Callbacks::fireBurialHook($request)),
                'upkeep' => $this->perform(static fn (): array => ['count' => Engine::upkeep($request['task'])]),
                'cron' => $this->perform(static fn (): array => self::call(Cron::class, $request)),
                'actions' => $this->perform(static fn (): array => self::call(Actions::class, $request)),
                'runs' => $this->perform(static fn (): array => self::call(Run::class, $request)),
            };
            unset($request);
            $condition = ['spent' => $this->spent || WpDie::$called, 'memory' => memory_get_usage(true)];
            self::$channel->send($reply + $condition);
        }
        self::$finished = true;
        ActionRun::endQueue();
    }

    private function ping(): array
    {
        $isConnected = $this->connections->areAlive() && ObjectCache::reachesServer();
        return $isConnected ? ['last' => $this->state->isOutdated()] : ['spent' => true];
    }

    /** Runs the site's code on fresh state, and cleans up after it. */
    private function perform(\Closure $work): array
    {
        try {
            if ($this->retained === null) {
                $this->state->restore();
            }
            $reply = $work();
        } catch (\Throwable $error) {
            $reply = ['failure' => Failure::of($error)];
        }
        if (!self::$channel->isOwner()) {
            exit(0);
        }
        $wasOpen = $this->connections->release();
        if (isset($reply['failure'])) {
            $reply['cut_off'] = $this->connections->areBroken && !$wasOpen;
        } elseif ($wasOpen) {
            $reply['failure'] = Failure::make('QueuetyWorker\OpenTransaction', self::OPEN_TRANSACTION);
        }
        // The next socket to be opened would take the place of a closed stream, and get what is printed.
        $hasStreams = is_resource(STDIN) && is_resource(STDOUT) && is_resource(STDERR);
        $this->spent = $this->spent || $this->connections->areBroken || !$hasStreams;
        $this->tidy();
        Run::end();
        return $reply + ['switched' => $this->state->isSwitched()] + Code::report();
    }

    private function tidy(): void
    {
        try {
            $this->limits?->afterJob();
            if ($this->retained === null) {
                $this->state->tidy();
            }
        } catch (\Throwable $error) {
            Host::call('error_log', 'Could not clean up after a job: ' . $error->getMessage());
            $this->spent = true;
        }
    }

    private static function call(string $scheduler, array $request): array
    {
        return ['answer' => [$scheduler, $request['method']](...json_decode($request['payload'], true) ?? [])];
    }

    private function describe(string $name): array
    {
        $description = $this->handlers->describe($name);
        return $description === null ? [] : ['description' => (object) $description];
    }

    private function run(array $request): array
    {
        memory_reset_peak_usage();
        $before = memory_get_usage();
        $attempt = new Attempt($request);
        $declare = static function (array $declared) use ($request): void {
            if (isset($request['declare'])) {
                self::$channel->send(['declared' => (object) $declared]);
                if (empty(self::$channel->receive()['proceed'])) {
                    throw new \RuntimeException('The job was not admitted.');
                }
            }
        };
        try {
            $note = $this->handlers->run($attempt, $declare);
            $growth = intdiv(max(memory_get_peak_usage() - $before, 0), 1024);
            return ['note' => $note, 'memory_kb' => $growth, 'caught' => $attempt->error !== null];
        } catch (\Throwable $error) {
            $attempt->error = $error;
            $this->retained = isset($request['retain']) && $this->hasPlugin ? $attempt : null;
            return ['failure' => Failure::of($error), 'retained' => $this->retained !== null];
        }
    }

    private function release(bool $buried): array
    {
        [$attempt, $this->retained] = [$this->retained, null];
        if ($buried) {
            Callbacks::afterBurial($attempt, Engine::jobRow($attempt->id));
        }
        return [];
    }

    private function callback(array $request): array
    {
        if ($this->hasPlugin) {
            Callbacks::run($request['callback'], $request['payload']);
        }
        return [];
    }
}
