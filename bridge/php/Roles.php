<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** The site's roles, to be read afresh for each job. */
final class Roles
{
    private const PROPERTIES = ['roles', 'role_objects', 'role_names'];

    private readonly int $site;
    private readonly ?\WP_Roles $lazy;
    /** What the boot did to the stored roles in memory alone, in the shape of snapshot(). */
    private array $added = [];
    private array $removed = [];

    public static function install(): ?self
    {
        return wp_roles()->use_db ? new self() : null;
    }

    private function __construct()
    {
        $booted = self::snapshot(wp_roles());
        $this->site = (int) wp_roles()->get_site_id();
        $this->lazy = wp_roles()::class === \WP_Roles::class ? $GLOBALS['wp_roles'] = $this->lazyRoles() : null;
        wp_roles()->for_site();
        $stored = self::snapshot(wp_roles());
        [$this->added, $this->removed] = [self::difference($booted, $stored), self::difference($stored, $booted)];
    }

    /** Reading the roles costs a query, so core's object is replaced by one that reads them on first use. */
    private function lazyRoles(): \WP_Roles
    {
        return new class ($this) extends \WP_Roles {
            public function __construct(private readonly Roles $keeper)
            {
            }

            public function &__get(string $name): mixed
            {
                $this->load();
                return $this->$name;
            }

            public function __isset(string $name): bool
            {
                $this->load();
                return isset($this->$name);
            }

            public function for_site($site_id = null): void // phpcs:ignore PSR1.Methods.CamelCapsMethodName
            {
                $this->roles = $this->role_objects = $this->role_names = [];
                parent::for_site($site_id);
                $this->keeper->repeatBoot($this);
            }

            private function load(): void
            {
                if (!array_key_exists('roles', get_object_vars($this))) {
                    $this->for_site($this->site_id);
                }
            }
        };
    }

    public function forget(): void
    {
        if ($this->lazy !== wp_roles()) {
            wp_roles()->for_site();
            $this->repeatBoot(wp_roles());
            return;
        }
        foreach (self::PROPERTIES as $name) {
            unset($this->lazy->$name);
        }
    }

    /** Does to roles that were just read what the boot did to its own. */
    public function repeatBoot(\WP_Roles $roles): void
    {
        if ((!$this->added && !$this->removed) || (int) $roles->get_site_id() !== $this->site) {
            return;
        }
        $merged = array_replace_recursive(self::difference(self::snapshot($roles), $this->removed), $this->added);
        $merged += ['roles' => [], 'names' => [], 'objects' => []];
        $roles->roles = array_map(static fn (array $role): array => $role + ['capabilities' => []], $merged['roles']);
        [$roles->role_names, $roles->role_objects] = [$merged['names'], []];
        foreach ($merged['objects'] as $name => $capabilities) {
            $roles->role_objects[$name] = new \WP_Role($name, $capabilities);
        }
    }

    private static function snapshot(\WP_Roles $roles): array
    {
        $objects = array_map(static fn (\WP_Role $role): array => (array) $role->capabilities, $roles->role_objects);
        return ['roles' => $roles->roles, 'names' => $roles->role_names, 'objects' => $objects];
    }

    /** Returns what one has, at any depth, that the other lacks or has otherwise. */
    private static function difference(array $one, array $other): array
    {
        foreach (array_intersect_key($one, $other) as $key => $value) {
            if ($value === $other[$key]) {
                unset($one[$key]);
            } elseif (is_array($value) && is_array($other[$key])) {
                $one[$key] = self::difference($value, $other[$key]);
            }
        }
        return $one;
    }
}
