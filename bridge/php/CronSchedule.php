<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * The option cron, with all that the workers' processes have done to it.
 *
 * WordPress writes the option whole, so a slow request undoes whatever was done since it read it. Our writes therefore
 * count once they are in the journal, and the option has an event with the number of the last that it includes.
 * A stale write sets that number back, and so says which of them to do again.
 */
final class CronSchedule
{
    public const MARK = 'queuety_worker_cron_taken';
    private const NEVER = 4102444800;
    private const MOST_TRIES = 5;

    /** The last write that the events include, and the last that the stored option does. */
    private int $number = 0;
    private int $stored = 0;

    private function __construct(public array $events, private readonly string $checksum)
    {
    }

    /** Returns null if the option is missing, damaged or of an old format, all of which WordPress mends by itself. */
    public static function read(string $lock = ''): ?self
    {
        $select = "SELECT option_value, CRC32(option_value) AS checksum FROM {options} WHERE option_name = %s $lock";
        $row = CronJournal::query($select, 'cron') ? $GLOBALS['wpdb']->last_result[0] : null;
        $events = maybe_unserialize($row->option_value ?? '');
        if (!is_array($events) || !isset($events['version'])) {
            return null;
        }
        $schedule = new self($events, (string) $row->checksum);
        unset($events);
        $schedule->number = $schedule->stored = $schedule->unmark();
        $schedule->catchUp($lock);
        return $schedule;
    }

    /** Calls $append with the next number until it has put a write into the journal, or finds that there is none. */
    public function commit(\Closure $append): void
    {
        for ($tries = 0; !$append($this->number + 1);) {
            $refusal = CronJournal::refusal();
            $this->catchUp(CronJournal::LATEST) || ++$tries < self::MOST_TRIES || throw $refusal;
        }
        $number = $this->number + 1;
        $this->catchUp();
        $this->save();
        CronJournal::prune($number);
    }

    /** Brings the option up to date. If others keep writing it, that is left to the worker's next look. */
    public function save(): void
    {
        for ($latest = $this, $tries = 0; $latest && $latest->stored < $this->number; $tries++) {
            if ($tries === self::MOST_TRIES || $latest->swapFor($latest->events)) {
                break;
            }
            $latest = self::read(CronJournal::LATEST);
        }
        $this->stored < $this->number && CronOption::uncache();
    }

    public function saveUnmarked(): void
    {
        for ($latest = $this, $tries = 0; $latest && $tries < self::MOST_TRIES; $tries++) {
            CronChanges::set($latest->events, [self::NEVER, self::MARK], null);
            $latest = $latest->swapFor($latest->events) ? null : self::read();
        }
        CronOption::uncache();
    }

    /** Returns false if the option has changed since it was read. */
    private function swapFor(array $events): bool
    {
        $swap = "UPDATE {options} SET option_value = %s WHERE option_name = 'cron' AND CRC32(option_value) = %s";
        return CronJournal::query($swap, serialize($events), $this->checksum) > 0;
    }

    /** Returns whether the journal had more. */
    private function catchUp(string $lock = ''): bool
    {
        $writes = CronJournal::after($this->number, $lock);
        // A schedule without the mark is from before our first write, or else someone has replaced it on purpose.
        $isReplaced = $this->number === 0
            && !(isset($writes[1]) && CronChanges::mayPrecede($this->events, array_merge(...$writes)));
        foreach ($writes as $number => $changes) {
            $isReplaced || CronChanges::apply($this->events, $changes);
            $this->number = $number;
        }
        $mark = ['schedule' => false, 'args' => [], 'number' => $this->number];
        $path = [self::NEVER, self::MARK, md5(serialize([]))];
        CronChanges::apply($this->events, [['path' => $path, 'value' => $mark]]);
        return $writes !== [];
    }

    /** Returns the mark's number. It is found wherever a tool has moved it to. */
    private function unmark(): int
    {
        $hasMark = static fn (mixed $hooks): bool => is_array($hooks) && is_array($hooks[self::MARK] ?? null);
        $number = 0;
        foreach (array_filter($this->events, $hasMark) as $at => $hooks) {
            $number = max($number, ...[0, ...array_map(intval(...), array_column($hooks[self::MARK], 'number'))]);
            $at === self::NEVER || CronChanges::set($this->events, [$at, self::MARK], null);
        }
        return $number;
    }
}
