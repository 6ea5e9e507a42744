// A small Express service on a free port of the loopback address, until its input ends. Each answer
// ends with a record separator, by which its client counts them.
"use strict";
const fs = require("fs");
const express = require("express");
const ejs = require("ejs");

const END = "\x1e";
const colours = ["red", "green", "blue"];
const items = Array.from({ length: 60 }, (_, id) => ({
  id,
  name: `item <${(id * 7919) % 1000}>`,
  colour: colours[id % 3],
  cents: (id * 104729) % 10000,
}));
const page = ejs.compile(
  "<ul><% for (const item of items) { %><li><%= item.name %>: <%= item.cents %></li><% } %></ul>",
);

function answer(response, value) {
  response.type("json").send(JSON.stringify(value) + END);
}

// Prints V8's own stack as a line of JSON, and then blocks on the same line.
function hold() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.map((at) => [at.getFileName(), at.getLineNumber()]);
  const never = new Int32Array(new SharedArrayBuffer(4));
  Atomics.wait(never, 0, 0 * fs.writeSync(1, JSON.stringify(new Error().stack) + "\n"));
}

// It is chosen from an array, so that nothing on the way to it is deoptimised.
const hooks = [function carryOn() {}, hold];
let hook = 0;

const router = express.Router();
router.get("/items", function list(request, response) {
  answer(response, items.slice(0, 20));
});
router.get("/items/:id", function show(request, response) {
  hooks[hook]();
  answer(response, items[request.params.id]);
});
router.get("/search", function search(request, response) {
  const found = items.filter((item) => item.colour === request.query.colour);
  answer(response, found.sort((a, b) => a.cents - b.cents).slice(0, request.query.limit));
});
router.get("/page", function render(request, response) {
  response.send(page({ items }) + END);
});
router.post("/orders", express.json(), function order(request, response) {
  const lines = request.body?.lines ?? [];
  answer(response, lines.reduce((sum, l) => sum + items[l.id].cents * l.count, 0));
});

const app = express().use(router);
app.use(function notFound(request, response) {
  answer(response.status(404), request.path);
});
const server = app.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
process.stdin.on("data", () => (hook = 1)).on("end", () => process.exit());
