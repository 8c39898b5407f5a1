<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Tells Go which code is run, so that it can see the changes that OPcache misses, and a deploy. */
final class Code
{
    /** So many paths fit into a reply. */
    private const MOST_FILES = 15000;

    private static int $reported = 0;
    /** How many files all processes of this OPcache had compiled at the last report. */
    private static ?int $compiled = null;
    /** @var list<string> */
    private static array $suspects = [];

    public static function beforeBoot(): void
    {
        self::$compiled = self::cache()['opcache_statistics']['misses'] ?? null;
    }

    /** @return list<string> the folders of core, the must-use plugins, the theme and each active plugin */
    public static function packages(): array
    {
        $plugins = array_values(array_filter((array) get_option('active_plugins', []), 'is_string'));
        if (is_multisite()) {
            $plugins = [...$plugins, ...array_keys((array) get_site_option('active_sitewide_plugins', []))];
        }
        $folder = static fn (mixed $plugin): string => WP_PLUGIN_DIR . '/' . explode('/', (string) $plugin)[0];
        $core = [ABSPATH . WPINC, ABSPATH . 'wp-admin', WPMU_PLUGIN_DIR];
        return [...$core, get_stylesheet_directory(), get_template_directory(), ...array_map($folder, $plugins)];
    }

    /** The part of a reply about the files included since the last. Go has heard of any that needed no compiling. */
    public static function report(): array
    {
        $cache = self::cache();
        [$before, self::$compiled] = [self::$compiled, $cache['opcache_statistics']['misses'] ?? null];
        $files = [];
        if ($before === null || $before !== self::$compiled) {
            $files = array_slice(Host::call('get_included_files') ?? [], self::$reported, self::MOST_FILES);
            self::$reported += count($files);
        }
        [$files, self::$suspects] = [[...$files, ...self::$suspects], []];
        $isFull = !empty($cache['cache_full']) || !empty($cache['restart_pending']);
        return array_filter(['loaded' => $files, 'cache_is_full' => $isFull]);
    }

    /** Has the file of an error reported too, since one that does not parse is not listed as included. */
    public static function suspect(string $file): void
    {
        if (str_starts_with($file, '/')) {
            self::$suspects[] = $file;
        }
    }

    private static function cache(): array
    {
        return @Host::call('opcache_get_status', false) ?: [];
    }
}
