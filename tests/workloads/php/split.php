<?php
// Usage: split.php cpu|wall. Spends 70% of its time in heavy and 30% in light, until it is killed.
// With cpu it computes, and with wall it sleeps. It prints a line once it has started.

function compute(int $units): void
{
    for ($i = $sum = 0; $i < $units * 100; $i++) {
        $sum = ($sum * 31 + $i) & 0xffff;
    }
}

function heavy(callable $spend, int $unit): void
{
    $spend(7 * $unit);
}

function light(callable $spend, int $unit): void
{
    $spend(3 * $unit);
}

$spend = ['cpu' => 'compute', 'wall' => 'usleep'][$argv[1]];
echo "started\n";
// Rounds vary in length, so that they cannot keep step with a sampling timer.
for ($serial = 0;; $serial++) {
    $unit = 5000 + $serial * 2654435761 % 10000;
    heavy($spend, $unit);
    light($spend, $unit);
}
