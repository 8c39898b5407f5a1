<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Cache\ApcuCache;
use Queuety\Cache\MemoryCache;
use Queuety\Queuety;
use Queuety\Workflow;

/** The plugin caches a workflow's state and a queue's pause, which another process may have changed by the next job. */
final class PluginCache
{
    /**
     * Moves those two from APCu to this process's memory. All forks share APCu, so one of them could store an old state
     * just after another had deleted it. What else is there, the site has put there to last.
     */
    public static function keepOutOfApcu(): void
    {
        if (self::ofWorkflows() instanceof ApcuCache) {
            $memory = new MemoryCache();
            self::rebuild('queue', ['cache' => $memory]);
            self::rebuild('worker', ['workflow' => self::rebuild('workflow', ['cache' => $memory])]);
        }
    }

    /** A site's own cache is left alone: it may be shared, and then needs no flush. */
    public static function forget(): void
    {
        // The two differ also if the site has set a cache after the plugin made its services.
        foreach ([Queuety::cache(), self::ofWorkflows()] as $cache) {
            if ($cache !== null && $cache::class === MemoryCache::class) {
                $cache->flush();
            }
        }
    }

    private static function ofWorkflows(): ?object
    {
        return (new \ReflectionProperty(Workflow::class, 'cache'))->getValue(Queuety::workflow_manager());
    }

    /** Replaces one of the plugin's services with a changed copy, since its properties are read-only. */
    private static function rebuild(string $name, array $changes): object
    {
        $slot = new \ReflectionProperty(Queuety::class, $name);
        $service = $slot->getValue();
        $class = new \ReflectionObject($service);
        $copy = $class->newInstanceWithoutConstructor();
        for (; $class !== false; $class = $class->getParentClass()) {
            foreach ($class->getProperties() as $property) {
                if ($property->class === $class->name && !$property->isStatic() && $property->isInitialized($service)) {
                    $property->setValue($copy, $changes[$property->name] ?? $property->getValue($service));
                }
            }
        }
        $slot->setValue(null, $copy);
        return $copy;
    }
}
