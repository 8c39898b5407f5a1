<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Tells Go about the event or action at hand as it goes, so that the history has it however the process ends. */
final class Run
{
    /** Larger arguments would not fit into a reply. */
    private const LONGEST_ARGUMENTS = 1 << 20;

    private static ?int $memoryBefore = null;

    /** From here on the run counts as started. The arguments are as the scheduler stores them: JSON, or serialized. */
    public static function begin(string $hook, string $arguments, int $actionId = 0): void
    {
        $arguments = strlen($arguments) > self::LONGEST_ARGUMENTS ? null : base64_encode($arguments);
        $plugin = self::owners([$hook])[$hook];
        Server::report(['began' => true, 'arguments' => $arguments, 'plugin' => $plugin, 'action_id' => $actionId]);
        Printed::takeStart();
        memory_reset_peak_usage();
        self::$memoryBefore = memory_get_usage();
    }

    /** The callbacks have all returned, whatever becomes of the scheduler's own record. */
    public static function returned(): void
    {
        Server::report(['returned' => true]);
    }

    /** Does nothing unless a run has begun. */
    public static function end(): void
    {
        if (self::$memoryBefore !== null) {
            $growth = intdiv(max(memory_get_peak_usage() - self::$memoryBefore, 0), 1024);
            self::$memoryBefore = null;
            Server::report(['printed' => Printed::takeStart(), 'memory_kb' => $growth]);
        }
    }

    /**
     * @param list<string> $hooks
     * @return array<string, string> for each, the plugins or themes that its callbacks belong to
     */
    public static function owners(array $hooks): array
    {
        $owners = [];
        foreach ($hooks as $hook) {
            $callbacks = array_column(array_merge(...$GLOBALS['wp_filter'][$hook]->callbacks ?? []), 'function');
            $owners[$hook] = implode(', ', array_unique(array_filter(array_map(self::owner(...), $callbacks))));
        }
        return $owners;
    }

    private static function owner(mixed $callback): string
    {
        $file = is_callable($callback) ? (string) (new \ReflectionFunction($callback(...)))->getFileName() : '';
        // A plugin's folder may be a link, which WordPress knows.
        $inPlugins = plugin_basename($file);
        if ($inPlugins !== trim(wp_normalize_path($file), '/')) {
            return basename(strtok($inPlugins, '/'), '.php');
        }
        foreach ([WPMU_PLUGIN_DIR, get_theme_root()] as $folder) {
            if (($folder = realpath($folder)) && str_starts_with($file, "$folder/")) {
                return basename(strtok(substr($file, strlen($folder)), '/'), '.php');
            }
        }
        $isCore = static fn (string $folder): bool => str_starts_with($file, realpath(ABSPATH . $folder) . '/');
        return array_filter([WPINC, 'wp-admin'], $isCore) ? 'WordPress' : '';
    }
}
