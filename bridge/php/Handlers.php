<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Finds, describes and runs the handlers of a site. */
interface Handlers
{
    /** Returns null for a name that is not known. */
    public function describe(string $name): ?array;

    /**
     * Runs a job and returns a note for its log row, if there is something to note.
     *
     * @param \Closure(array): void $declare is given what a job class's middleware declares, before anything runs
     */
    public function run(Attempt $attempt, \Closure $declare): ?string;
}
