<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** A reason not to start, already worded for the operator. */
final class Refusal extends \Error
{
    public function __construct(string $cause, public readonly string $fix)
    {
        parent::__construct($cause);
    }
}
