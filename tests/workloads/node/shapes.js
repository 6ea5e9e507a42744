// Burns CPU in `early`. A line of input makes it compile a new function, `late`, and burn there.
let sink = 0;

function early() {
  for (let i = 0; i < 1e6; i++) sink = (sink * 31 + i) | 0;
}

let work = early;

function turn() {
  work();
  setImmediate(turn);
}

process.stdin.on("data", () => {
  work = eval("(function late() { for (let i = 0; i < 1e6; i++) sink = (sink * 33 + i) | 0; })");
});
process.stdin.on("end", () => process.exit());
turn();
