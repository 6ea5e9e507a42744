<?php
// Usage: shapes.php SHAPE [ARGUMENT]. Spins for ever in a stack that is known beforehand.
// Tests find lines by their comments, and a debugger stops at umask.

namespace Shop;

function burn(int $rounds = PHP_INT_MAX): int
{
    for ($i = $sum = 0; $i < $rounds; $i++) { $sum = ($sum * 31 + $i) & 0xffff; } // burning
    return $sum;
}

function report(): void
{
    if (getenv('BACKTRACE')) {
        echo json_encode(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)), "\n";
    }
}

function recurse(int $depth): int
{
    if ($depth) {
        return recurse($depth - 1) + 1; // recursing
    }
    report();
    for (;; umask()) { burn(100000); } // recursed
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
    for (;; umask()) { preg_match_all('/(?:[a-c]+\d\s){9}[x-z]/', $text); } // matching
}

function label(int $number)
{
    return $number % 3 ? "no. $number" : [$number];
}

function count_up(): \Generator
{
    for ($number = 0;; $number++) { yield label($number); }
}

// Does a little of much, so that compiled code has side exits and calls its stubs.
function calls(): void
{
    $last = null;
    $same = &$last;
    foreach (count_up() as $number => $label) {
        $same = $label;
        preg_replace_callback('/a/', fn () => 'b', 'a'); // replacing
        if ($number > 2000) { umask(); }
    }
}

function switches(): void
{
    $fiber = new \Fiber(function () { for (;;) { burn(200); \Fiber::suspend(); } });
    for ($fiber->start();; $fiber->resume()) { burn(200); }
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
            (fn () => recurse(0))(); // in an anonymous class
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

// Makes this frame's caller, or its function, whatever is at `$value`. 0 stands for the frame itself.
function corrupt(string $field, string $value): void
{
    $engine = \FFI::cdef('struct { char before[488]; uintptr_t *frame; } executor_globals;');
    $frame = clone $engine->executor_globals->frame;
    $address = $engine->cast('uintptr_t *', \FFI::addr($frame))[0];
    $frame[['function' => 3, 'caller' => 6][$field]] = (int) $value ?: $address;
    recurse(0); // corrupted
}

function waiting(): void
{
    echo "ready\n";
    sleep(1000); // sleeping
}

if (ini_get('opcache.jit_buffer_size') === '16M' && !opcache_get_status()['jit']['on']) {
    exit("the JIT is off\n");
}
('Shop\\' . $argv[1])(...array_slice($argv, 2)); // starting
