// Goes up and down a chain of calls that crosses each tier, for a debugger to step through. It first
// prints V8's own stack at the chain's end, and calls kill() before each round. It needs
// --allow-natives-syntax.
"use strict";
const once = [1];
let report = false;

function leaf(n) {
  if (report) console.log(new Error().stack);
  return n + 1;
}

class Built {
  constructor(n) {
    this.n = leaf(n);
  }
}

function callback(n) {
  return new Built(n).n;
}

function sparkplug(n) {
  return once.find(callback) + n;
}

function inTurbofan(n) {
  return sparkplug(n, "one argument more") + 1;
}

function turbofan(n) {
  return inTurbofan(n) + 1;
}

const between = {
  get getter() {
    return turbofan(1, 2) + 1;
  },
};

function interpreted(n) {
  return between.getter + n;
}

function inMaglev(n) {
  return interpreted(n) + 1;
}

function maglev(n) {
  return inMaglev(n) + 1;
}

function tour() {
  for (let round = 0; round < 3; round++) {
    report = round === 0;
    if (!report) kill(pid, 0);
    maglev(round);
  }
}

const { pid, _kill: kill } = process;
const native = (name, ...all) => all.forEach(new Function("f", `%${name}(f)`));
const { get } = Object.getOwnPropertyDescriptor(between, "getter");
native("NeverOptimizeFunction", tour, interpreted, get, sparkplug, callback, Built, leaf);
native("PrepareFunctionForOptimization", maglev, inMaglev, turbofan, inTurbofan);
for (let i = 0; i < 20; i++) maglev(i);
native("CompileBaseline", sparkplug, Built);
native("OptimizeFunctionOnNextCall", turbofan);
native(process.argv[1], maglev);
maglev(1);

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, sites) =>
  sites.map((at) => `${at.getFunctionName()}:${at.getLineNumber() ?? 0}`).join(";");
// Nothing of Node's own is on the stack of a microtask that follows a message.
const { port1, port2 } = new MessageChannel();
port1.onmessage = () => {
  port1.close();
  Promise.resolve().then(tour);
};
port2.postMessage(0);
