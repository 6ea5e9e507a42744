<?php
// Each request runs a new function, which takes the memory of the last one's and differs from it
// only in the digits of its name. Its caller's name says whether that number is even or odd.

function call_even(string $name): void
{
    $name();
}

function call_odd(string $name): void
{
    $name();
}

$number = (int) $_GET['number'];
$name = sprintf('made_%06d', $number);
$body = 'for ($i = $sum = 0; $i < 2000000; $i++) { $sum = ($sum * 31 + $i) & 0xffff; } return $sum;';
file_put_contents('/tmp/made.php', "<?php function $name() { $body }");
require '/tmp/made.php';
$number % 2 ? call_odd($name) : call_even($name);
if (function_exists('opcache_reset')) {
    opcache_reset();
}
