<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Tells Go which code this process runs, so that it can be watched for a deploy. */
final class Code
{
    /** So many paths fit into a reply. */
    private const MOST_FILES = 15000;
    private const LISTING_PAUSE = 10_000_000; // nanoseconds

    private static int $reported = 0;
    private static int $nextListing = 0;
    /** @var list<string> */
    private static array $suspects = [];

    /** @return array<string, mixed> */
    public static function ofBoot(): array
    {
        global $wpdb;
        $plugins = array_values(array_filter((array) get_option('active_plugins', []), 'is_string'));
        if (is_multisite()) {
            $plugins = [...$plugins, ...array_keys((array) get_site_option('active_sitewide_plugins', []))];
        }
        $folder = static fn (mixed $plugin): string => WP_PLUGIN_DIR . '/' . explode('/', (string) $plugin)[0];
        $core = [ABSPATH . WPINC, ABSPATH . 'wp-admin', WPMU_PLUGIN_DIR];
        $themes = [get_stylesheet_directory(), get_template_directory()];
        return [
            'packages' => [...$core, ...$themes, ...array_map($folder, $plugins)],
            'content' => WP_CONTENT_DIR,
            'options' => (object) self::options(),
            'options_tables' => ['site' => $wpdb->options]
                + (is_multisite() ? ['network' => $wpdb->sitemeta, 'network_id' => get_current_network_id()] : []),
            'files' => self::takeLoaded(),
        ];
    }

    /** @return list<string> the files that have been included since the last call */
    public static function takeLoaded(): array
    {
        $files = array_slice(Host::call('get_included_files') ?? [], self::$reported, self::MOST_FILES);
        self::$reported += count($files);
        [$files, self::$suspects] = [[...$files, ...self::$suspects], []];
        return $files;
    }

    /** Listing a shop's files costs as much as the rest of a quick job, so a burst of those does it only now and then. */
    public static function takeLoadedAtTimes(): array
    {
        if (hrtime(true) < self::$nextListing) {
            return [];
        }
        self::$nextListing = hrtime(true) + self::LISTING_PAUSE;
        return self::takeLoaded();
    }

    /** Has the file of an error reported too, since one that does not parse is not listed as included. */
    public static function suspect(string $file): void
    {
        if (str_starts_with($file, '/')) {
            self::$suspects[] = $file;
        }
    }

    /** @return array<string, string> as CodeOptions in wpdb/options.go has them */
    private static function options(): array
    {
        global $wpdb;
        $stored = static fn (string $query): array => array_column($wpdb->get_results($query, ARRAY_N) ?: [], 1, 0);
        $values = $stored("SELECT option_name, option_value FROM $wpdb->options
            WHERE option_name IN ('active_plugins', 'template', 'stylesheet', 'WPLANG')");
        // What the boot went by may have been changed since.
        $values = array_filter(array_intersect_key(wp_load_alloptions(), $values), 'is_string') + $values;
        if (is_multisite()) {
            $network = get_current_network_id();
            $values += $stored("SELECT CONCAT('network ', meta_key), meta_value FROM $wpdb->sitemeta
                WHERE site_id = $network AND meta_key IN ('active_sitewide_plugins', 'WPLANG')");
        }
        $digest = static fn (mixed $value): string => (string) $value === '' ? '' : hash('sha256', (string) $value);
        return array_map($digest, $values);
    }
}
