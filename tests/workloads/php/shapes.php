<?php
// Usage: shapes.php SHAPE [ARGUMENT]. Spins for ever in a stack that is known beforehand.
// Tests find lines by their comments.

namespace Shop;

function burn(int $rounds = PHP_INT_MAX): int
{
    for ($i = $sum = 0; $i < $rounds; $i++) { $sum = ($sum * 31 + $i) & 0xffff; } // burning
    return $sum;
}

function recurse(int $depth): int
{
    if ($depth) {
        return recurse($depth - 1) + 1; // recursing
    }
    for (;;) { burn(100000); } // recursed
}

class Cart
{
    public function __construct()
    {
        $each = function (int $depth) { // the closure
            return recurse($depth); // in the closure
        };
        array_map($each, [2]); // mapping
    }

    public static function produce(): \Generator
    {
        yield new Cart(); // producing
    }
}

function relay(): \Generator
{
    yield from Cart::produce(); // relaying
}

function forward(): \Generator
{
    yield from relay(); // forwarding
}

function nested(): void
{
    foreach (forward() as $cart) { echo "never\n"; } // consuming
}

function deep(string $depth): void
{
    recurse((int) $depth); // descending
}

function inner_fiber(): void
{
    \Fiber::suspend();
    recurse(0); // in the inner fiber
}

function outer_fiber(): void
{
    $fiber = new \Fiber('Shop\inner_fiber');
    $fiber->start();
    $fiber->resume(); // resuming
}

function fibers(): void
{
    (new \Fiber('Shop\outer_fiber'))->start(); // starting a fiber
}

function regex(): void
{
    $text = str_repeat('abc1 ', 20000);
    for (;;) { preg_match_all('/(?:[a-c]+\d\s){9}[x-z]/', $text); } // matching
}

function compare($left, $right): int
{
    return recurse(0); // comparing
}

function foreign(): void
{
    $libc = \FFI::cdef('void qsort(void *, size_t, size_t, int (*)(void *, void *));');
    $libc->qsort($libc->new('int[2]'), 2, 4, 'Shop\compare'); // sorting
}

class Cycle
{
    public $self;

    public function __destruct()
    {
        recurse(0); // destructing
    }
}

function garbage(): void
{
    $cycle = new Cycle();
    $cycle->self = $cycle;
    unset($cycle);
    gc_collect_cycles(); // collecting
}

function compiling(string $folder): void
{
    file_put_contents("$folder/long.php", '<?php return;' . str_repeat('$a = $b + 1;', 20000));
    for (;;) { include "$folder/long.php"; } // compiling
}

function included(string $folder): void
{
    file_put_contents("$folder/part.php", "<?php\n\neval('Shop\\recurse(0);');");
    require "$folder/part.php"; // including
}

function anonymous(): void
{
    $object = new class {
        public function __call($name, $arguments)
        {
            recurse(0); // in an anonymous class
        }
    };
    $object->missing(); // calling what is missing
}

function forked(): void
{
    $parent = getmypid();
    if (pcntl_fork()) {
        pcntl_wait($status);
    }
    while (posix_getppid() === $parent) { burn(100000); } // in the child
}

function waiting(): void
{
    echo "ready\n";
    sleep(1000); // sleeping
}

('Shop\\' . $argv[1])(...array_slice($argv, 2)); // starting
