<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** A reason not to start, already worded for the operator. */
final class Refusal extends \Error
{
}
