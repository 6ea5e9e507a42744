<?php
// A page of a shop, on Symfony and Twig. With ?excimer, Excimer adds the request's samples to
// /tmp/excimer. With ?hold, a template writes its backtrace to /tmp/backtrace and then spins.

namespace Shop;

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\HttpFoundation\{Request, RequestStack, Response};
use Symfony\Component\HttpKernel\Controller\{ArgumentResolver, ControllerResolver};
use Symfony\Component\HttpKernel\EventListener\RouterListener;
use Symfony\Component\HttpKernel\HttpKernel;
use Symfony\Component\Routing\{Matcher\UrlMatcher, RequestContext, Route, RouteCollection};
use Symfony\Component\Yaml\Yaml;
use Twig\{Environment, Loader\FilesystemLoader, TwigFunction};

if (isset($_GET['excimer'])) {
    $profiler = new \ExcimerProfiler();
    $profiler->setEventType(EXCIMER_CPU);
    $profiler->setPeriod(1 / 99);
    $profiler->start();
}

require 'Symfony/Component/HttpKernel/autoload.php';
require 'Symfony/Component/Routing/autoload.php';
require 'Symfony/Component/Yaml/autoload.php';
require 'Twig/autoload.php';

function hold(): void
{
    file_put_contents('/tmp/partial', json_encode(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)));
    rename('/tmp/partial', '/tmp/backtrace');
    for ($sum = 0;; $sum = ($sum * 31 + 1) & 0xffff);
}

class Catalogue
{
    public function show(Request $request): Response
    {
        $twig = new Environment(new FilesystemLoader(__DIR__ . '/templates'), ['cache' => '/tmp']);
        $twig->addFunction(new TwigFunction('hold', 'Shop\hold'));
        $products = Yaml::parse(Yaml::dump(array_map([$this, 'product'], range(1, 60)), 3));
        $hold = $request->query->has('hold');
        return new Response($twig->render('catalogue.html', compact('products', 'hold')));
    }

    private function product(int $id): array
    {
        $tags = array_map(fn (int $each) => "tag <$each>", range($id, $id + 3));
        return ['id' => $id, 'name' => "fine & dandy no. $id", 'price' => $id * 1.37, 'tags' => $tags];
    }
}

$routes = new RouteCollection();
$routes->add('all', new Route('/{path}', ['_controller' => 'Shop\Catalogue::show'], ['path' => '.*']));
$requests = new RequestStack();
$events = new EventDispatcher();
$events->addSubscriber(new RouterListener(new UrlMatcher($routes, new RequestContext()), $requests));
$kernel = new HttpKernel($events, new ControllerResolver(), $requests, new ArgumentResolver());
echo md5($kernel->handle(Request::createFromGlobals())->getContent());

if (isset($profiler)) {
    $profiler->stop();
    file_put_contents('/tmp/excimer', $profiler->getLog()->formatCollapsed(), FILE_APPEND);
}
