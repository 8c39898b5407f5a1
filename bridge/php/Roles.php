<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** The site's roles, to be read afresh for each job. */
final class Roles
{
    private const PROPERTIES = ['roles', 'role_objects', 'role_names'];

    private function __construct(private readonly ?\WP_Roles $lazy)
    {
    }

    /** Reading the roles costs a query, so core's object is replaced by one that reads them on first use. */
    public static function install(): ?self
    {
        if (!wp_roles()->use_db) {
            return null;
        }
        if (wp_roles()::class !== \WP_Roles::class) {
            return new self(null);
        }
        return new self($GLOBALS['wp_roles'] = new class extends \WP_Roles {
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
            }

            private function load(): void
            {
                if (!array_key_exists('roles', get_object_vars($this))) {
                    $this->for_site($this->site_id);
                }
            }
        });
    }

    public function forget(): void
    {
        if ($this->lazy !== wp_roles()) {
            wp_roles()->for_site();
            return;
        }
        foreach (self::PROPERTIES as $name) {
            unset($this->lazy->$name);
        }
    }
}
