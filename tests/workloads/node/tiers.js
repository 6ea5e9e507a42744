// Burns CPU in the shape that its argument names, until its input ends. The tests find the line of
// each call by the comment at its end.
"use strict";
const fs = require("fs");
const threads = require("worker_threads");

let sink = 0;

function spin(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) | 0; // spin
  return sum;
}

class Cart {
  total(rounds) {
    return spin(rounds) + 1; // total
  }
}

const routes = {};
routes.checkout = function (cart, rounds) {
  return cart.total(rounds) + 1; // routes.checkout
};

function chain(rounds = 200000) {
  sink = routes.checkout(new Cart(), rounds); // chain
}

function descend(depth) {
  return (depth ? descend(depth - 1) : spin(1e6)) + 1; // descend
}

function 𠮷田(rounds) {
  return spin(rounds) + 1;
}

// (func (export "run") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))))
const WASM = "0061736d0100000001050160017f00030201000707010372756e00000a10010e000340200041016b22000d000b0b";

// New functions with the same shape as the last ones, which the collector then frees and moves.
let tenants = 0;
function tenant(letter) {
  const source = `(function inner${letter}(n) { let s = ${tenants++ % 10};
    for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; })`;
  const outer = `{ const inner = ${source}; (function outer${letter}(n) { return inner(n) + 1; }) }`;
  return require("vm").runInThisContext(outer, `tenant${letter}.js`);
}

function hostA(run) {
  for (let i = 0; i < 6000; i++) sink = run(1000);
}

function hostB(run) {
  for (let i = 0; i < 6000; i++) sink = run(1000);
}

function native(name, operand) {
  return new Function("f", `return %${name}(f)`)(operand);
}

// The last argument of the command is the intrinsic that picks the tier.
function optimise(outer, ...inlined) {
  for (const each of [outer, ...inlined]) native("PrepareFunctionForOptimization", each);
  for (const each of [spin, undo]) native("NeverOptimizeFunction", each);
  for (let i = 0; i < 1000; i++) outer(10);
  native(process.argv[3], outer);
  return true;
}

function undo(rounds) {
  if (rounds > 10) native("DeoptimizeFunction", doomed);
  return spin(rounds); // undo
}

function victim(rounds) {
  return undo(rounds) + 1; // victim
}

function doomed(rounds) {
  sink = victim(rounds); // doomed
  sink = undo(1);
}

const shapes = {
  chain,
  deep() {
    sink = descend(300);
  },
  unicode() {
    sink = 𠮷田(1e6);
  },
  builtin() {
    [1e5, 2e5, 3e5].sort(function compare(a, b) {
      return spin(a) - spin(b); // compare
    });
  },
  regexp() {
    sink = /(a+)+b/.test("a".repeat(20)); // regexp
  },
  wasm() {
    shapes.module ??= new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WASM, "hex")));
    shapes.module.exports.run(5e6); // wasm
  },
  addon() {
    require(process.argv[3]).call(function callback() {
      sink = spin(3e5); // callback
    });
  },
  kernel() {
    shapes.zeros ??= [fs.openSync("/dev/zero"), Buffer.alloc(1 << 22)];
    for (let i = 0; i < 20; i++) fs.readSync(...shapes.zeros); // kernel
  },
  blocked() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); // blocked
  },
  // This and churn need --expose-gc.
  moved() {
    chain(1e6);
    gc(); // moved
  },
  // This and inlined need --allow-natives-syntax.
  deoptimised() {
    optimise(doomed, victim);
    doomed(1e15); // deoptimised
  },
  inlined() {
    shapes.optimised ??= optimise(chain, routes.checkout, Cart.prototype.total);
    chain(1e6); // inlined
  },
  churn() {
    const first = tenants % 3 === 0;
    if (first) hostA(tenant("A"));
    else hostB(tenant("B"));
    gc();
  },
};

function turn() {
  shapes[threads.workerData ?? process.argv[2]](); // turn
  setImmediate(turn);
}

if (threads.isMainThread) {
  process.stdin.on("end", () => process.exit()).resume();
  console.log("ready");
}
if (process.argv[2] === "workers" && threads.isMainThread)
  for (const workerData of ["chain", "unicode"]) new threads.Worker(__filename, { workerData });
else setImmediate(turn);
